// All that a generated file includes. No system header is among it: they would take most of the compile time.
#pragma once

#include "columns.h"
#include "scatter.h"
#include "transpose.h"

#define TF_KERNEL extern "C" __attribute__((visibility("default"))) void

using namespace tf;
using namespace tf::TF_ISA;
