// Running sums. A block walks one row, carrying its total from one stretch to the next.
#pragma once

#include "plugins/cuda/kernels/ops.cuh"

namespace tenon::cuda {

template <class T>
TN_INLINE T scan_lanes(T value) {
  TN_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const T before = __shfl_up_sync(all_lanes, value, distance);
    if (lane_id() >= distance) value = op::add(before, value);
  }
  return value;
}

template <class Source, class Result, int threads>
TN_INLINE void scan(const Arguments& a) {
  using T = typename Source::Type::Value;
  using Carry = Either<sizeof(T) == 4, double, u64>;  // so that rounding does not pile up
  constexpr int steps = 8;
  __shared__ T warp_totals[threads / 32];
  start_kernel(a);
  const i64 columns = Source::columns(a);
  const int warp = threadIdx.x / 32;
  Carry carry = 0;
  for (i64 start = 0; start < columns; start += threads * steps) {
    const i64 first = start + warp * 32 * steps + lane_id();
    T values[steps];
    TN_UNROLL
    for (int i = 0; i < steps; ++i)
      values[i] = first + 32 * i < columns ? *Source::at(a, blockIdx.x, first + 32 * i) : 0;
    T total = 0;
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      values[i] = op::add(total, scan_lanes(values[i]));
      total = __shfl_sync(all_lanes, values[i], 31);
    }
    __syncthreads();
    if (lane_id() == 0) warp_totals[warp] = total;
    __syncthreads();
    const T through = scan_lanes(lane_id() < threads / 32 ? warp_totals[lane_id()] : T(0));
    const T before = __shfl_sync(all_lanes, through, max(warp - 1, 0));
    const T base = T(carry + Carry(warp == 0 ? T(0) : before));
    carry += Carry(__shfl_sync(all_lanes, through, 31));
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      if (first + 32 * i < columns)
        *Result::at(a, blockIdx.x, first + 32 * i) = op::add(base, values[i]);
    }
  }
}

}  // namespace tenon::cuda
