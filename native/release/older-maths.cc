// The kernels are compiled as generated ones are, with no older-linux.h. So binding.gyp has the linker send their calls
// of these functions here, and on to the first version of each. The later ones differ only in how they report errors.
#ifdef TF_FIRST_GLIBC
#define TF_ORIGINAL(name) asm(".symver original_" #name ", " #name "@" TF_FIRST_GLIBC);
#define TF_LABEL(name)
#else
#define TF_ORIGINAL(name)
#define TF_LABEL(name) asm("__real_" #name)
#endif

#define TF_WRAP(name, parameters, arguments)                   \
  extern "C" double original_##name parameters TF_LABEL(name); \
  TF_ORIGINAL(name)                                            \
  extern "C" double __wrap_##name parameters { return original_##name arguments; }

TF_WRAP(exp, (double x), (x))
TF_WRAP(exp2, (double x), (x))
TF_WRAP(fmod, (double x, double y), (x, y))
TF_WRAP(log, (double x), (x))
TF_WRAP(log2, (double x), (x))
TF_WRAP(pow, (double x, double y), (x, y))
