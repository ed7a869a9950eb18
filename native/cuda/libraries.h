// The driver, NVRTC and cuBLASLt, opened at run time. Each is opened once for the process, and never closed.
// Everything here throws std::runtime_error.
#pragma once

#include <string>
#include <vector>

#include "api.h"

namespace tf::cuda {

struct DriverFacts {
  int version;
  // None is counted if the driver is too old.
  int devices;
};

DriverFacts openDriver(const std::string& path);
// These return the library's version, which is 12040 for 12.4, as the driver's is.
int openNvrtc(const std::string& path);
int openCublasLt(const std::string& path);

// These throw unless the library is open.
const Driver& driver();
const CublasLt& cublasLt();

// Throws unless the driver's function has succeeded.
void check(Status status, const char* function);

#define TF_DRIVER(function, ...) ::tf::cuda::check(::tf::cuda::driver().function(__VA_ARGS__), #function)

// The cubin. It needs no driver, and may be called on any thread.
std::string compile(const std::string& source, const std::vector<std::string>& options);

}  // namespace tf::cuda
