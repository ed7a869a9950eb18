#include "library.h"

#include <dlfcn.h>

#include <stdexcept>

namespace tf {

#define TF_DECLARE_KERNEL_SET(isa)  \
  namespace isa {                   \
  extern const KernelSet kernelSet; \
  }
TF_DECLARE_KERNEL_SET(avx512)
TF_DECLARE_KERNEL_SET(avx2)
TF_DECLARE_KERNEL_SET(neon)
TF_DECLARE_KERNEL_SET(baseline)

std::vector<InstructionSet> supportedInstructionSets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  const bool hasAvx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#if !defined(TF_WITHOUT_AVX512)
  if (hasAvx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
    sets.push_back({"avx512", &avx512::kernelSet});
  }
#endif
  if (hasAvx2) sets.push_back({"avx2", &avx2::kernelSet});
#elif defined(__aarch64__)
  sets.push_back({"neon", &neon::kernelSet});
#endif
  sets.push_back({"baseline", &baseline::kernelSet});
  return sets;
}

std::vector<Kernel> loadKernels(const std::string& path, const std::vector<std::string>& names) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(std::string("cannot load generated kernels: ") + dlerror());
  std::vector<Kernel> kernels;
  for (const std::string& name : names) {
    void* symbol = dlsym(library, name.c_str());
    if (symbol == nullptr) throw std::runtime_error(path + " has no kernel named " + name);
    kernels.push_back(reinterpret_cast<Kernel>(symbol));
  }
  return kernels;
}

void keepThisLibraryLoaded() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&keepThisLibraryLoaded), &self) != 0) {
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

}  // namespace tf
