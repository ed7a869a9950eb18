// Attention with a block for each query, for decoding and for heads too wide for a tile. Each warp takes some of the
// keys with the features across its lanes, and their sums are merged at the end.
#pragma once

#include "attention.h"

namespace tf {

// A lane holds `Own` features. A warp reads `Keys` keys and their values at once, so that the loads overlap.
template <int Own, int Warps, int Keys>
struct SingleQuery {
  static constexpr int queries = 1, threads = Warps * warpThreads;

  template <class Row>
  static TF_DEVICE void loadRow(float (&to)[Own], const Row& row) {
#pragma unroll
    for (int own = 0; own < Own; own++) to[own] = row.at(own * warpThreads + threadIdx.x % warpThreads);
  }

  template <class Problem>
  static TF_DEVICE void attend(const Problem& problem, i64 row) {
    const int warp = threadIdx.x / warpThreads, lane = threadIdx.x % warpThreads;
    const Span seen = problem.keysSeenBy(row, row);
    float query[Own], mixed[Own] = {}, peak = -infinity(), total = 0;
    loadRow(query, problem.queryAt(row));
    for (i64 first = seen.begin + warp * Keys; first < seen.end; first += Warps * Keys) {
      float keys[Keys][Own], values[Keys][Own], scores[Keys], highest = peak;
      bool sees[Keys];
#pragma unroll
      for (int key = 0; key < Keys; key++) {
        sees[key] = problem.sees(row, first + key);
        loadRow(keys[key], problem.keyAt(first + key, sees[key]));
        loadRow(values[key], problem.valueAt(first + key, sees[key]));
      }
#pragma unroll
      for (int key = 0; key < Keys; key++) {
        float product = 0;
#pragma unroll
        for (int own = 0; own < Own; own++) addProduct(product, query[own], keys[key][own]);
        product = acrossThreads<Sum, warpThreads, threads>(product);
        scores[key] = sees[key] ? problem.scoreOf(product, row, first + key) : -infinity();
        highest = ::fmaxf(highest, scores[key]);
      }
      const float correction = weightOf(peak, highest);
      peak = highest;
      total *= correction;
#pragma unroll
      for (int own = 0; own < Own; own++) mixed[own] *= correction;
#pragma unroll
      for (int key = 0; key < Keys; key++) {
        const float weight = weightOf(scores[key], peak);
        total += weight;
#pragma unroll
        for (int own = 0; own < Own; own++) addProduct(mixed[own], weight, values[key][own]);
      }
    }

    __shared__ float ofWarps[Warps][Own * warpThreads];
    const float correction = weightOf(peak, acrossThreads<Max, Warps, threads, warpThreads>(peak));
#pragma unroll
    for (int own = 0; own < Own; own++) ofWarps[warp][own * warpThreads + lane] = mixed[own] * correction;
    // Its barriers serve `ofWarps` too.
    const float inverse = Problem::inverseOf(acrossThreads<Sum, Warps, threads, warpThreads>(total * correction));
    for (int feature = threadIdx.x; feature < problem.valueFeatures; feature += threads) {
      float sum = 0;
#pragma unroll
      for (int other = 0; other < Warps; other++) sum += ofWarps[other][feature];
      problem.output.at(row, feature) = sum * inverse;
    }
  }
};

}  // namespace tf
