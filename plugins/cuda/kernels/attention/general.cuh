// Attention in full F32, for any cache type, head size and strides. A block takes one head of one
// query, and its warps take 32 keys at a time in turn.
#pragma once

#include "plugins/cuda/kernels/attention/scores.cuh"

namespace tenon::cuda {

template <class S, int warps, int width>
TN_INLINE void attend_general(const Arguments& a) {
  using Cache = typename S::Keys::Type;
  using Warp = Team<32, 32>;
  constexpr int owned = ceil_div(S::size, 32);
  __shared__ float query_row[S::size];
  __shared__ float parts[warps][S::size + 2];
  start_kernel(a);
  const int head = blockIdx.x % S::heads;
  const int query = blockIdx.x / S::heads % S::queries(a);
  const int batch = blockIdx.x / S::heads / S::queries(a);
  const int warp = warp_id(), lane = lane_id();
  for (int d = threadIdx.x; d < S::size; d += warps * 32)
    query_row[d] = *S::Queries::at(a, batch, query, head, d);
  const Sequence<S> sequence(a, batch);
  const int end = sequence.end_key(query);
  __syncthreads();

  Mixture<owned> mixture;
  for (int start = sequence.first_key(query) + warp * 32; start < end; start += warps * 32) {
    float score = -infinity();
    if (const int key = start + lane; key < end) {
      const char* row =
          reinterpret_cast<const char*>(S::Keys::at(a, batch, key, head / S::group, 0));
      float dot = 0;
#pragma unroll 8
      for (int d = 0; d < S::size; d += width) {
        float k[width];
        Cache::template load<width, true>(k, row, d, 1);
        TN_UNROLL
        for (int i = 0; i < width; ++i) dot += k[i] * query_row[d + i];
      }
      score = masked_score<S>(a, scaled_score<S>(dot), batch, head, query, key);
    }
    const float top = Warp::combine<op::Maximum>(score);
    const float weight = weight_of(score, top);
    float sums[owned] = {};
#pragma unroll 8
    for (int i = 0; i < min(32, end - start); ++i) {
      const float share = __shfl_sync(all_lanes, weight, i);
      const auto* row = S::Values::at(a, batch, start + i, head / S::group, 0);
      TN_UNROLL
      for (int j = 0; j < owned; ++j) {
        if (j * 32 + lane < S::size) sums[j] += share * Cache::read(row[j * 32 + lane]);
      }
    }
    mixture.add(top, Warp::combine<op::Add>(weight), sums);
  }

  TN_UNROLL
  for (int j = 0; j < owned; ++j) {
    if (j * 32 + lane < S::size) parts[warp][j * 32 + lane] = mixture.sums[j];
  }
  if (lane == 0) parts[warp][S::size] = mixture.top, parts[warp][S::size + 1] = mixture.weight;
  __syncthreads();
  for (int d = threadIdx.x; d < S::size; d += warps * 32) {
    Mixture<1> all;
    for (const auto& part : parts) all.add(part[S::size], part[S::size + 1], &part[d]);
    all.normalize();
    *S::Result::at(a, batch, query, head, d) = S::Result::Type::write(all.sums[0]);
  }
}

}  // namespace tenon::cuda
