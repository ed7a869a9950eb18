// Unlike a WeakRef or a finaliser, this sees its object go without a turn of the event loop.
#pragma once

#include <napi.h>

#include "arguments.h"

namespace tf {

class WeakHandle : public Napi::ObjectWrap<WeakHandle> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "WeakHandle",
                       {InstanceMethod<&WeakHandle::hold>("hold"), InstanceMethod<&WeakHandle::clear>("clear"),
                        InstanceMethod<&WeakHandle::isEmpty>("isEmpty")});
  }

  using ObjectWrap::ObjectWrap;

 private:
  void hold(const Napi::CallbackInfo& info) {
    if (!info[0].IsObject()) refuseArgument(info.Env(), "what is held", "an object");
    held_ = Napi::Weak(info[0].As<Napi::Object>());
  }

  void clear(const Napi::CallbackInfo&) { held_.Reset(); }

  Napi::Value isEmpty(const Napi::CallbackInfo& info) {
    return Napi::Boolean::New(info.Env(), held_.IsEmpty() || held_.Value().IsEmpty());
  }

  Napi::ObjectReference held_;
};

}  // namespace tf
