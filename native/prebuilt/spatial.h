// The kernels over images. kernels.h lists them with the rest.
#pragma once

#define TF_SPATIAL_KERNELS(X) \
  X(convolution)              \
  X(pool)                     \
  X(resize)
