// The N-API surface of CUDA. lib/runtime/cuda/addon.ts declares the same functions, and says what they do.
#pragma once

#include <napi.h>

#include <memory>

#include "../runtime/device_job.h"

namespace tf {

Napi::Object defineCuda(Napi::Env env);

// From the arguments of Engine's methods of these names.
std::unique_ptr<DeviceJob> jobForRunOnGpu(const Napi::CallbackInfo& info);
std::unique_ptr<DeviceJob> jobForTransfer(const Napi::CallbackInfo& info);

}  // namespace tf
