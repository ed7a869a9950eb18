#include "libraries.h"

#include <dlfcn.h>
#include <signal.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace tf::cuda {
namespace {

// NVRTC takes over some signals while it compiles, and gives their handlers back without their flags. Node's own rely
// on SA_RESETHAND, and would raise their signal again for ever.
class KeptSignalFlags {
 public:
  KeptSignalFlags() {
    std::lock_guard lock(mutex_);
    if (holders_++ > 0) return;
    for (int at = 0; at < count; at++) sigaction(signals[at], nullptr, &before_[at]);
  }

  ~KeptSignalFlags() {
    std::lock_guard lock(mutex_);
    holders_--;
    for (int at = 0; at < count; at++) {
      struct sigaction now;
      sigaction(signals[at], nullptr, &now);
      // Any other handler is one that the program has set meanwhile, or that of a compile which is still running.
      if (now.sa_handler == before_[at].sa_handler) sigaction(signals[at], &before_[at], nullptr);
    }
  }

 private:
  static constexpr int count = 3, signals[count] = {SIGINT, SIGTERM, SIGXFSZ};
  static inline std::mutex mutex_;
  static inline int holders_ = 0;
  static inline struct sigaction before_[count];
};

// A library's functions, which are published only when all were found.
template <class Functions>
class Opened {
 public:
  explicit constexpr Opened(const char* name) : name_(name) {}

  const Functions& get() const {
    if (!isOpen_.load(std::memory_order_acquire)) throw std::runtime_error(std::string(name_) + " is not open");
    return functions_;
  }

  // `find` fills in the functions, and says whether they can be used.
  template <class Find>
  const Functions& open(const std::string& path, Find find) {
    std::lock_guard lock(mutex_);
    if (isOpen_) return functions_;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    isOpen_.store(find(library, functions_), std::memory_order_release);
    return functions_;
  }

 private:
  const char* const name_;
  std::mutex mutex_;
  std::atomic<bool> isOpen_{false};
  Functions functions_{};
};

Opened<Driver> openedDriver("the CUDA driver");
Opened<Nvrtc> openedNvrtc("NVRTC");
Opened<CublasLt> openedCublasLt("cuBLASLt");

template <class Pointer>
void assign(Pointer& function, void* address, const char* name, const std::string& path) {
  if (address == nullptr) throw std::runtime_error(path + " has no function " + name);
  function = reinterpret_cast<Pointer>(address);
}

#define TF_FIND_SYMBOL(name, ...) assign(functions.name, dlsym(library, #name), #name, path);

void* addressIn(const Driver& functions, const char* name) {
  void* address = nullptr;
  int found;
  return functions.cuGetProcAddress_v2(name, &address, driverVersion, 0, &found) == success ? address : nullptr;
}

// NVRTC opens this by its name alone, which the loader knows only if its folder is searched or it is loaded already.
void preloadBuiltins(const Nvrtc& nvrtc) {
  int major = 0, minor = 0;
  Dl_info found;
  if (nvrtc.nvrtcVersion(&major, &minor) != success) return;
  if (dladdr(reinterpret_cast<void*>(nvrtc.nvrtcVersion), &found) == 0) return;
  const std::string path = found.dli_fname, version = std::to_string(major) + "." + std::to_string(minor);
  dlopen((path.substr(0, path.rfind('/') + 1) + "libnvrtc-builtins.so." + version).c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

const Driver& driver() { return openedDriver.get(); }
const CublasLt& cublasLt() { return openedCublasLt.get(); }

DriverFacts openDriver(const std::string& path) {
  DriverFacts facts{};
  const Driver& opened = openedDriver.open(path, [&](void* library, Driver& functions) {
    TF_FIND_SYMBOL(cuDriverGetVersion)
    // The toolkit's stub library fails here.
    if (functions.cuDriverGetVersion(&facts.version) != success) throw std::runtime_error(path + " is no driver");
    if (facts.version < driverVersion) return false;
    TF_FIND_SYMBOL(cuGetProcAddress_v2)
#define TF_ASK_DRIVER(name, ...) assign(functions.name, addressIn(functions, #name), #name, path);
    TF_DRIVER_FUNCTIONS(TF_ASK_DRIVER)
    return true;
  });
  opened.cuDriverGetVersion(&facts.version);
  if (facts.version < driverVersion) return facts;
  const Status status = opened.cuInit(0);
  if (status == errorNoDevice) return facts;
  check(status, "cuInit");
  TF_DRIVER(cuDeviceGetCount, &facts.devices);
  return facts;
}

int openNvrtc(const std::string& path) {
  const Nvrtc& opened = openedNvrtc.open(path, [&](void* library, Nvrtc& functions) {
    TF_NVRTC_FUNCTIONS(TF_FIND_SYMBOL)
    preloadBuiltins(functions);
    return true;
  });
  int major = 0, minor = 0;
  opened.nvrtcVersion(&major, &minor);
  return major * 1000 + minor * 10;
}

int openCublasLt(const std::string& path) {
  const CublasLt& opened = openedCublasLt.open(path, [&](void* library, CublasLt& functions) {
    TF_CUBLASLT_FUNCTIONS(TF_FIND_SYMBOL)
    return true;
  });
  const int version = int(opened.cublasLtGetVersion());
  return version / 10000 * 1000 + version / 100 % 100 * 10;
}

void check(Status status, const char* function) {
  if (status == success) return;
  const char *name = nullptr, *meaning = nullptr;
  driver().cuGetErrorName(status, &name);
  driver().cuGetErrorString(status, &meaning);
  throw std::runtime_error(std::string(function) + " failed with " + (name ? name : std::to_string(status)) + " (" +
                           (meaning ? meaning : "unknown error") + ")");
}

std::string compile(const std::string& source, const std::vector<std::string>& options) {
  const Nvrtc& nvrtc = openedNvrtc.get();
  const auto require = [&](Status status, const std::string& details = "") {
    if (status == success) return;
    throw std::runtime_error(std::string("NVRTC failed with ") + nvrtc.nvrtcGetErrorString(status) + details);
  };
  Program program;
  require(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const auto destroy = [&](Program* made) { nvrtc.nvrtcDestroyProgram(made); };
  const std::unique_ptr<Program, decltype(destroy)> owner(&program, destroy);

  std::vector<const char*> texts;
  for (const std::string& option : options) texts.push_back(option.c_str());
  size_t bytes = 0;
  const KeptSignalFlags keptSignalFlags;
  if (const Status status = nvrtc.nvrtcCompileProgram(program, int(texts.size()), texts.data()); status != success) {
    nvrtc.nvrtcGetProgramLogSize(program, &bytes);
    std::string log(bytes, '\0');
    nvrtc.nvrtcGetProgramLog(program, log.data());
    require(status, std::string(":\n") + log.c_str());
  }
  require(nvrtc.nvrtcGetCUBINSize(program, &bytes));
  std::string cubin(bytes, '\0');
  require(nvrtc.nvrtcGetCUBIN(program, cubin.data()));
  return cubin;
}

}  // namespace tf::cuda
