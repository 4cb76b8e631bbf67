// Programs without reductions.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// Each thread takes `steps` spans, and loads them all before it computes any.
template <class P, int steps, class Place>
TN_INLINE void map_spans(const Arguments& a, Place place) {
  using Index = typename P::Index;
  start_kernel(a);
  Span<P, P::width> spans[steps];
  Index rows[steps], columns[steps], ends[steps];
  TN_UNROLL
  for (int i = 0; i < steps; ++i) {
    place(i, rows[i], columns[i]);
    ends[i] = rows[i] < P::rows(a) ? P::columns(a) : 0;
    spans[i].fetch(a, rows[i], columns[i], ends[i]);
  }
  TN_UNROLL
  for (int i = 0; i < steps; ++i) spans[i].finish(a, rows[i], columns[i], ends[i]);
}

template <class P, int threads, int steps>
TN_INLINE void map_in_order(const Arguments& a) {
  using Index = typename P::Index;
  map_spans<P, steps>(a, [&](int step, Index& row, Index& column) {
    const Index point = ((Index(blockIdx.x) * steps + step) * threads + threadIdx.x) * P::width;
    row = point / P::columns(a);
    column = point % P::columns(a);
  });
}

// For loads that run down the rows. A block of 256 covers 64 rows of 16 spans, and a warp 8 rows of
// 4 spans at a time, so that its loads and its stores both use whole sectors.
template <class P>
TN_INLINE void map_in_tiles(const Arguments& a) {
  using Index = typename P::Index;
  map_spans<P, 4>(a, [&](int step, Index& row, Index& column) {
    const Index tiles = ceil_div<Index>(P::columns(a), 16 * P::width);
    row = blockIdx.x / tiles * 64 + threadIdx.x / 32 * 8 + lane_id() / 4;
    column = (blockIdx.x % tiles * 16 + step * 4 + lane_id() % 4) * P::width;
  });
}

}  // namespace tenon::cuda
