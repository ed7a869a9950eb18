// From a launch's flat operands, sizes and scalars to a kernel's named arguments. lib/program/arguments.ts is the way
// there. A list's length, and whether an optional operand is present, are among the sizes.
#pragma once

#include "common.h"

namespace tf::TF_ISA {

template <class T>
struct List {
  const T* items;
  int count;

  const T& operator[](i64 at) const { return items[at]; }
  const T* begin() const { return items; }
  const T* end() const { return items + count; }
};

// It never reads past a launch's end. What it has returned is of use only if `isSound` holds afterwards.
class ArgumentReader {
 public:
  explicit ArgumentReader(const Call& call)
      : operands_{call.operands, call.operandCount},
        sizes_{call.sizes, call.sizeCount},
        scalars_{call.scalars, call.scalarCount} {}

  const Operand& operand() { return next(operands_); }
  const Operand* optionalOperand() { return flag() ? &operand() : nullptr; }
  List<Operand> operands() { return take(operands_, size()); }
  i64 size() { return next(sizes_); }
  List<i64> sizes() { return sizes(size()); }
  List<i64> sizes(i64 count) { return take(sizes_, count); }
  double scalar() { return next(scalars_); }
  List<double> scalars() { return take(scalars_, size()); }
  bool flag() { return below(2); }

  template <class Enum>
  Enum choice() {
    return Enum(below(i64(Enum::count)));
  }

  bool isSound() const { return sound_; }
  bool isAtEnd() const { return operands_.count == 0 && sizes_.count == 0 && scalars_.count == 0; }

 private:
  template <class T>
  List<T> take(List<T>& rest, i64 count) {
    if (count < 0 || count > rest.count) sound_ = false, count = 0;
    const List<T> taken = {rest.items, int(count)};
    rest = {rest.items + count, rest.count - int(count)};
    return taken;
  }

  template <class T>
  const T& next(List<T>& rest) {
    static constexpr T missing = {};
    const List<T> taken = take(rest, 1);
    return taken.count == 1 ? taken[0] : missing;
  }

  i64 below(i64 limit) {
    const i64 value = size();
    if (value >= 0 && value < limit) return value;
    sound_ = false;
    return 0;
  }

  List<Operand> operands_;
  List<i64> sizes_;
  List<double> scalars_;
  bool sound_ = true;
};

template <auto read, auto run>
void enterKernel(const Call& call) {
  ArgumentReader reader(call);
  const auto args = read(reader);
  TF_REQUIRE(reader.isSound() && reader.isAtEnd());
  run(call, args);
}

// What is left of the launch belongs to the epilogue.
template <auto read, auto run>
void enterCore(const Call& call, Epilogue epilogue) {
  ArgumentReader reader(call);
  const auto args = read(reader);
  TF_REQUIRE(reader.isSound());
  run(call, args, epilogue);
}

// Takes a kernel's arguments through a core to a prebuilt epilogue, which gets them back with `of`.
template <class Arguments>
struct CallWith : Call {
  const Arguments& args;

  CallWith(const Call& call, const Arguments& arguments) : Call(call), args(arguments) {}

  static const Arguments& of(const Call& call) { return static_cast<const CallWith&>(call).args; }
};

}  // namespace tf::TF_ISA
