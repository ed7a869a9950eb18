// Non-maximum suppression. Each box in turn is compared with a vector of kept ones at a time, until one overlaps it.
#include "kernels.h"

namespace tf::TF_ISA {
namespace {

// The sides and the area.
constexpr int fields = 5;

// A float exceeds this exactly when it exceeds the threshold.
template <class T>
T roundedDown(double threshold) {
  const T nearest = T(threshold);
  return nearest > threshold ? __builtin_nextafterf(nearest, -infinity) : nearest;
}

template <class T>
void suppress(const Call& call, const NmsArguments& args) {
  using V = Vector<T>;
  const i64 count = args.boxes.shape[0], most = args.output.shape[0];
  const T threshold = roundedDown<T>(args.threshold);
  T* const kept = reinterpret_cast<T*>(args.workspace.data);
  i64* const output = reinterpret_cast<i64*>(args.output.data);
  i64 found = 0;
  for (i64 rank = 0; rank < count && found < most; rank++) {
    const i64 index = op::checkedIndex(call, Fault::gather, indexAt(args.order, rank), count);
    const T* const sides = reinterpret_cast<const T*>(args.boxes.data) + 4 * index;
    const T box[fields] = {sides[0], sides[1], sides[2], sides[3], (sides[2] - sides[0]) * (sides[3] - sides[1])};
    bool overlaps = false;
    for (i64 start = 0; start < found && !overlaps; start += 4 * lanes) {
      Total<Max, I32> hits;
      forVectors(start, smaller(start + 4 * lanes, found), [&](i64 at, int live) TF_LAMBDA {
        const auto other = [&](int field) TF_LAMBDA { return loadVector<V>(kept + field * most + at, live); };
        const auto shared = [&](int axis) TF_LAMBDA {
          const V low = other(axis), high = other(axis + 2), from = splat<V>(box[axis]), to = splat<V>(box[axis + 2]);
          const V length = (to < high ? to : high) - (low < from ? from : low);
          return length > 0 ? length : V{};
        };
        const V area = shared(0) * shared(1);
        hits.add(op::lt(splat<V>(threshold), area / (other(4) + box[4] - area)), live);
      });
      overlaps = hits.acrossLanes()[0] > 0;
    }
    if (overlaps) continue;
    for (int field = 0; field < fields; field++) kept[field * most + found] = box[field];
    output[found++] = index;
  }
  while (found < most) output[found++] = -1;
}

}  // namespace

// The boxes are [count, 4], and `order` has their positions from the best on. The output gets those that are kept, and
// then -1. The workspace is [5, the output's length], in the boxes' dtype.
void kernel::nms(const Call& call, const NmsArguments& args) {
  const Operand &boxes = args.boxes, &order = args.order, &workspace = args.workspace, &output = args.output;
  TF_REQUIRE(boxes.rank == 2 && boxes.shape[1] == 4 && isContiguous(boxes));
  TF_REQUIRE(order.rank == 1 && order.shape[0] == boxes.shape[0] && isIndex(order) && isContiguous(order));
  TF_REQUIRE(output.rank == 1 && output.dtype == DType::int64 && isContiguous(output));
  TF_REQUIRE(workspace.rank == 2 && workspace.shape[0] == fields && workspace.shape[1] == output.shape[0]);
  TF_REQUIRE(workspace.dtype == boxes.dtype && isContiguous(workspace));
  if (boxes.dtype == DType::float32) return suppress<float>(call, args);
  TF_REQUIRE(boxes.dtype == DType::float64);
  suppress<double>(call, args);
}

}  // namespace tf::TF_ISA
