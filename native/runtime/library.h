// Where kernels come from: the prebuilt sets, and libraries of generated code.
#pragma once

#include <string>
#include <vector>

#include "../kernels/abi.h"

namespace tf {

struct InstructionSet {
  const char* name;
  const KernelSet* kernels;
};

// Those that this CPU can run, best first.
std::vector<InstructionSet> supportedInstructionSets();

// The library is never unloaded: a queued plan may still point into it. Throws std::runtime_error.
std::vector<Kernel> loadKernels(const std::string& path, const std::vector<std::string>& names);

// Node unloads an addon with the last worker that used it, but the pool's threads outlive workers.
void keepThisLibraryLoaded();

}  // namespace tf
