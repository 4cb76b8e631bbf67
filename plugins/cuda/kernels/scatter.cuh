// Scatter without atomics. Each of a row's numbers[0] threads, a power of two, reads all of its
// indices in order and applies those that are its own, so the result is always the same.
#pragma once

#include "plugins/cuda/kernels/ops.cuh"

namespace tenon::cuda {

template <class Indices, class Updates, class Target, bool accumulate>
TN_INLINE void scatter(const Arguments& a) {
  start_kernel(a);
  const i64 thread = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row = thread % Target::rows(a), owner = thread / Target::rows(a);
  if (owner >= a.numbers[0]) return;
  constexpr int batch = 8;
  for (i64 start = 0; start < Updates::columns(a); start += batch) {
    i64 indices[batch];
    TN_UNROLL
    for (int i = 0; i < batch; ++i)
      indices[i] = *Indices::at(a, row, min(start + i, Updates::columns(a) - 1));
    TN_UNROLL
    for (int i = 0; i < batch; ++i) {
      if (start + i >= Updates::columns(a) || (indices[i] & (a.numbers[0] - 1)) != owner) continue;
      if (!check_index(a, indices[i], Target::columns(a), write_fault)) continue;
      auto& target = *Target::at(a, row, indices[i]);
      const auto update = *Updates::at(a, row, start + i);
      target = accumulate ? op::add(target, update) : update;
    }
  }
}

}  // namespace tenon::cuda
