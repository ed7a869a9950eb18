// A handle of one of NVIDIA's libraries, which is given back when it goes out of scope.
#pragma once

#include <memory>
#include <type_traits>

#include "libraries.h"

namespace tf::cuda {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

// `create` writes the handle through its argument, or throws.
template <class Handle, class Create>
Owned<Handle> own(Status (*destroy)(Handle), Create create) {
  Handle handle = nullptr;
  create(&handle);
  return {handle, destroy};
}

// A thread that waits for it sleeps.
inline Owned<Event> makeEvent(bool timed = false) {
  const unsigned flags = eventBlockingSync | (timed ? 0 : eventDisableTiming);
  return own(driver().cuEventDestroy, [&](Event* event) { TF_DRIVER(cuEventCreate, event, flags); });
}

// Page-locked, and visible to kernels.
inline Owned<void*> makePinned(size_t bytes) {
  return own(driver().cuMemFreeHost, [&](void** data) { TF_DRIVER(cuMemHostAlloc, data, bytes, hostAllocDeviceMap); });
}

}  // namespace tf::cuda
