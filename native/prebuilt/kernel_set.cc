#include "kernels.h"
#include "tile.h"

namespace tf::TF_ISA {

#define TF_ENTRY(name) {#name, kernel::name},
#define TF_POINTWISE_ENTRY(name, inputs, types, style) TF_ENTRY(name)
constexpr NamedKernel namedKernels[] = {TF_POINTWISE_KERNELS(TF_POINTWISE_ENTRY) TF_OTHER_KERNELS(TF_ENTRY)};

// Constant data, so that no code of this instruction set runs before the CPU is known to have it.
extern constexpr KernelSet kernelSet = {namedKernels, sizeof namedKernels / sizeof *namedKernels, matmulCore,
                                        panelWidth<float>};

}  // namespace tf::TF_ISA
