// JavaScript values to C++ ones. Each throws a TypeError that names the argument.
#pragma once

#include <napi.h>

#include <string>
#include <vector>

#include "../runtime/plan.h"

namespace tf {

[[noreturn]] inline void refuseArgument(Napi::Env env, const char* name, const char* expected) {
  throw Napi::TypeError::New(env, std::string(name) + " must be " + expected);
}

inline bool isCount(double number) { return number >= 0 && number <= 0x1p53 && double(u64(number)) == number; }

inline u64 toCount(Napi::Value value, const char* name) {
  const double number = value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : -1;
  if (!isCount(number)) refuseArgument(value.Env(), name, "a whole number");
  return u64(number);
}

inline bool toFlag(Napi::Value value, const char* name) {
  if (!value.IsBoolean()) refuseArgument(value.Env(), name, "a boolean");
  return value.As<Napi::Boolean>();
}

inline std::string toText(Napi::Value value, const char* name) {
  if (!value.IsString()) refuseArgument(value.Env(), name, "a string");
  std::string text = value.As<Napi::String>();
  if (text.find('\0') != std::string::npos) refuseArgument(value.Env(), name, "free of NUL characters");
  return text;
}

// The `bytes` of the result count elements of the given type.
inline Span toElements(Napi::Value value, const char* name, napi_typedarray_type expected) {
  napi_typedarray_type type;
  size_t length;
  void* data;
  if (napi_get_typedarray_info(value.Env(), value, &type, &length, &data, nullptr, nullptr) != napi_ok ||
      type != expected) {
    refuseArgument(value.Env(), name, expected == napi_uint8_array ? "a Uint8Array" : "a Float64Array");
  }
  return {static_cast<char*>(data), length};
}

inline Span toBytes(Napi::Value value, const char* name) { return toElements(value, name, napi_uint8_array); }

template <class Convert>
auto toList(Napi::Value value, const char* name, Convert convert) {
  if (!value.IsArray()) refuseArgument(value.Env(), name, "an array");
  const Napi::Array array = value.As<Napi::Array>();
  std::vector<decltype(convert(value, name))> items;
  for (uint32_t i = 0, length = array.Length(); i < length; i++) items.push_back(convert(array.Get(i), name));
  return items;
}

}  // namespace tf
