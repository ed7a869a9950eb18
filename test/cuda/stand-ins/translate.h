#pragma once

#include <string>

namespace standin {

/** CUDA source as C++ that device.h completes. Lines keep their numbers. */
std::string Translate(const std::string& source, int architecture);

}  // namespace standin
