// Tests the stand-ins themselves: `probe SOURCE BLOCKS THREADS [MISTAKE]` runs `kernel(int*)` on 256 fresh integers,
// and prints the outcome, then the integers.
#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <string>
#include <thread>

namespace {

constexpr size_t kCount = 256, kBytes = kCount * sizeof(int);

void Check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name;
  cuGetErrorName(result, &name);
  puts(name);
  exit(0);
}

std::string Compile(const char* source) {
  nvrtcProgram program;
  const char* options[] = {"--std=c++17", "--gpu-architecture=sm_90"};
  size_t size;
  nvrtcCreateProgram(&program, source, "probe.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, 2, options);
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, 0);
  nvrtcGetCUBIN(program, cubin.data());
  return cubin;
}

void Use(int device) {
  CUcontext context;
  Check(cuDevicePrimaryCtxRetain(&context, device));
  Check(cuCtxSetCurrent(context));
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mistake = count > 4 ? arguments[4] : "";
  const int device = mistake == "architecture";
  CUmodule module;
  CUfunction kernel;
  CUstream stream;
  CUmemoryPool pool;
  CUdeviceptr data;
  int* host;
  CUmemPoolProps properties = {};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};

  Check(cuInit(0));
  Use(device);
  Check(cuModuleLoadData(&module, Compile(arguments[1]).c_str()));
  Check(cuModuleGetFunction(&kernel, module, "kernel"));
  Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  Check(cuMemPoolCreate(&pool, &properties));
  Check(cuMemAllocFromPoolAsync(&data, kBytes, pool, stream));
  Check(cuMemHostAlloc(reinterpret_cast<void**>(&host), kBytes, 0));

  const auto launch = [&] {
    void* parameters[] = {&data};
    Check(cuLaunchKernel(kernel, atoi(arguments[2]), 1, 1, atoi(arguments[3]), 1, 1, 0, stream, parameters, nullptr));
  };
  if (mistake == "device") Use(1);
  if (mistake == "free") Check(cuMemFreeAsync(data, stream));
  if (mistake == "thread")
    std::thread(launch).join();
  else
    launch();
  Check(cuMemcpyDtoHAsync(host, data, kBytes, stream));
  if (mistake != "hurry") Check(cuStreamSynchronize(stream));

  printf("CUDA_SUCCESS");
  for (size_t at = 0; at < kCount; ++at) printf(" %d", host[at]);
}
