// Attention for one query, with the lanes along the features. A decoder's step has too few queries to fill them.
// attention.cc describes the launch.
#pragma once

#include "../kernels/transpose.h"
#include "attention.h"
#include "weights.h"

namespace tf::TF_ISA {

inline bool hasFewQueries(const AttentionArguments& args) {
  const Operand &query = args.query, &key = args.key, &value = args.value;
  return query.shape[2] <= lanes / 4 && isDenseAlong(query, 3) && isDenseAlong(key, 3) && isDenseAlong(value, 3);
}

// Lane i is the sum of the lanes of vectors[i].
TF_INLINE F32 sumEach(F32 (&vectors)[lanes]) {
#pragma GCC unroll 4
  for (int half = lanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int at = 0; at < half; at++)
      vectors[at] = interleave<0>(vectors[at], vectors[at + half]) + interleave<1>(vectors[at], vectors[at + half]);
  }
  return vectors[0];
}

class SingleQuery {
 public:
  SingleQuery(const AttentionArguments& args, i64 batch, i64 head, i64 position, char* scratch)
      : args_(args),
        written_(args.written),
        batch_(batch),
        head_(head),
        position_(position),
        features_(args.query.shape[3]),
        valueFeatures_(args.value.shape[3]),
        keys_(sharedHead(args.key)),
        values_(sharedHead(args.value)),
        scores_(reinterpret_cast<float*>(scratch)),
        mixed_(scores_ + keysPerBlock) {}

  void run() {
    const i64 length = args_.key.shape[2];
    const i64 seen = args_.causal ? smaller(length, position_ + 1 + args_.lead) : length;
    __builtin_memset(mixed_, 0, ceilDiv(valueFeatures_, lanes) * sizeof(F32));
    for (i64 from = 0; from < seen; from += keysPerBlock) {
      const i64 keys = smaller(keysPerBlock, seen - from);
      score(from, keys);
      if (args_.mask) applyMask(*args_.mask, fills(written_), from, keys);
      if (args_.bias) applyMask(*args_.bias, false, from, keys);
      const F32 correction = toWeights(keys);
      i64 at = 0;
      for (; at + mixVectors * lanes <= valueFeatures_; at += mixVectors * lanes)
        mix<mixVectors>(from, keys, at, lanes, correction);
      forVectors(at, valueFeatures_,
                 [&](i64 rest, int count) TF_LAMBDA { mix<1>(from, keys, rest, count, correction); });
    }
    const float inverse = total_[0] == 0 && written_ == Written::no ? 0 : 1 / total_[0];
    const Matrix<float> output = headOf<float>(args_.output, batch_, head_, position_);
    for (i64 feature = 0; feature < valueFeatures_; feature++) output.at(0, feature) = mixed_[feature] * inverse;
  }

 private:
  static constexpr int mixVectors = 4;

  Matrix<const float> sharedHead(const Operand& operand) const {
    return headOf<const float>(operand, batch_, head_ / (args_.query.shape[1] / operand.shape[1]), 0);
  }

  void score(i64 from, i64 keys) {
    const float* const query = headOf<const float>(args_.query, batch_, head_, position_).data;
    const F32 scale = splat<F32>(args_.scale);
    const i64 features = features_, ahead = lanes * keys_.rowStride * i64(sizeof(float));
    for (i64 first = 0; first < keys; first += lanes) {
      F32 products[lanes];
      for (int lane = 0; lane < lanes; lane++) {
        const i64 position = from + smaller(first + lane, keys - 1);
        const float *key = &keys_.at(position, 0), *value = &values_.at(position, 0);
        F32 sum = {};
        forVectors(0, features, [&](i64 at, int count) TF_LAMBDA {
          // The values are needed next, and come from memory beside the keys.
          prefetchPast(key + at, ahead);
          prefetchPast(value, at * sizeof(float));
          sum = multiplyAdd(loadVector<F32>(query + at, count), loadVector<F32>(key + at, count), sum);
        });
        products[lane] = sum;
      }
      storeVector(scores_ + first,
                  laneNumbers() < i32(keys - first) ? sumEach(products) * scale : splat<F32>(-infinity));
    }
  }

  void applyMask(const Operand& mask, bool filling, i64 from, i64 keys) {
    const auto apply = [&](auto biasAt) TF_LAMBDA {
      for (i64 key = 0; key < keys; key++) {
        const float bias = biasAt(from + key);
        scores_[key] = filling && bias != 0 ? float(args_.fill) : scores_[key] + bias;
      }
    };
    if (mask.dtype == DType::boolean) {
      const bool shows = written_ != Written::fillWhereTrue;
      const Matrix<const u8> allowed = headOf<const u8>(mask, batch_, head_, position_);
      return apply([&](i64 key) { return bool(allowed.at(0, key)) == shows ? 0.0f : float(-infinity); });
    }
    const Matrix<const float> bias = headOf<const float>(mask, batch_, head_, position_);
    apply([&](i64 key) { return bias.at(0, key); });
  }

  // Turns scores into weights relative to the highest score so far. Returns the factor for earlier blocks' sums.
  F32 toWeights(i64 keys) {
    F32 highest = peak_;
    for (i64 at = 0; at < keys; at += lanes) highest = atLeast(highest, loadVector<F32>(scores_ + at));
    const F32 peak = Total<Max, F32>{highest}.acrossLanes(), shift = peak == -infinity ? F32{} : peak;
    Total<Sum, F32> total;
    for (i64 at = 0; at < keys; at += lanes) {
      const F32 weights = expOfNonPositive(loadVector<F32>(scores_ + at) - shift);
      storeVector(scores_ + at, weights);
      total.add(weights);
    }
    const F32 correction = expOfNonPositive(peak_ - shift);
    total_ = total_ * correction + total.acrossLanes();
    peak_ = peak;
    return correction;
  }

  template <int Vectors>
  TF_INLINE void mix(i64 from, i64 keys, i64 feature, int count, F32 correction) {
    F32 sums[Vectors] = {};
    for (i64 key = 0; key < keys; key++) {
      const F32 weight = splat<F32>(scores_[key]);
      const float* value = &values_.at(from + key, 0) + feature;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v++)
        sums[v] = multiplyAdd(weight, loadVector<F32>(value + v * lanes, count), sums[v]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; v++) {
      float* mixed = mixed_ + feature + v * lanes;
      storeVector(mixed, multiplyAdd(loadVector<F32>(mixed), correction, sums[v]));
    }
  }

  const AttentionArguments& args_;
  const Written written_;
  const i64 batch_, head_, position_, features_, valueFeatures_;
  const Matrix<const float> keys_, values_;
  float *const scores_, *const mixed_;
  // The same in every lane.
  F32 peak_ = splat<F32>(-infinity), total_ = {};
};

}  // namespace tf::TF_ISA
