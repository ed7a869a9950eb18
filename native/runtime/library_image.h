// Loads a library from its bytes. The loader maps a file, and so raises SIGBUS on one that is cut short, at once or
// later. It therefore only gets a checked copy that nothing else can write to.
#pragma once

#include <string_view>

#include "library.h"

namespace tf {

// Libraries of one key are taken to be equal, and all threads share the first. Throws std::runtime_error.
std::vector<Kernel> loadLibraryImage(const std::string& key, std::string_view image,
                                     const std::vector<std::string>& names);

}  // namespace tf
