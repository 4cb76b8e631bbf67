// Programs without reductions.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// Each thread takes `steps` spans, and loads them all before it computes any.
template <class P, int threads, int steps>
TN_INLINE void map_in_order(const Arguments& a) {
  using Index = typename P::Index;
  start_kernel(a);
  Span<P, P::width> spans[steps];
  Index rows[steps], columns[steps], ends[steps];
  TN_UNROLL
  for (int i = 0; i < steps; ++i) {
    const Index point = ((Index(blockIdx.x) * steps + i) * threads + threadIdx.x) * P::width;
    rows[i] = point / P::columns(a);
    columns[i] = point % P::columns(a);
    ends[i] = rows[i] < P::rows(a) ? P::columns(a) : 0;
    spans[i].fetch(a, rows[i], columns[i], ends[i]);
  }
  TN_UNROLL
  for (int i = 0; i < steps; ++i) spans[i].finish(a, rows[i], columns[i], ends[i]);
}

// A thread's spans of a tile.
template <class P, int rows, int columns, int threads>
struct TileSpans {
  using Index = typename P::Index;
  static constexpr int steps = rows * columns / P::width / threads;

  const Arguments& a;
  Index first_row, first_column;
  Span<P, P::width> spans[steps];

  template <class Visit>
  TN_INLINE void each(Visit visit) {
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      const PlaceInTile<P, rows, columns> at(i * threads + threadIdx.x);
      const Index row = first_row + at.row;
      visit(spans[i], at, row, first_column + at.column, row < P::rows(a) ? P::columns(a) : 0);
    }
  }

  TN_INLINE TileSpans(const Arguments& arguments, Index row, Index column)
      : a(arguments), first_row(row), first_column(column) {
    each([&](auto& span, auto, Index r, Index c, Index end) { span.fetch(a, r, c, end); });
  }

  TN_INLINE void write_to(float (&tile)[rows][columns + 1]) {
    each([&](auto& span, auto at, Index r, Index c, Index end) {
      float values[P::width];
      span.finish(a, r, c, end, {nullptr, nullptr, values});
      TN_UNROLL
      for (int v = 0; v < P::width; ++v) tile[at.row + v][at.column] = values[v];
    });
  }
};

// For loads that run down the rows, while the stores run along them. One or two such loads are the
// programs `Turned`, whose values reach P through shared memory in place of a matmul's products.
template <class P, int rows, int columns, int threads, class... Turned>
TN_INLINE void map_in_tiles(const Arguments& a) {
  using Index = typename P::Index;
  constexpr int count = sizeof...(Turned);
  __shared__ float tiles[count][rows][columns + 1];
  start_kernel(a);
  const Index across = ceil_div<Index>(P::columns(a), columns);
  const Index first_row = blockIdx.x / across * rows, first_column = blockIdx.x % across * columns;
  TileSpans<P, rows, columns, threads> own(a, first_row, first_column);
  int next = 0;
  (TileSpans<Turned, rows, columns, threads>(a, first_row, first_column).write_to(tiles[next++]),
   ...);
  __syncthreads();
  own.each([&](auto& span, auto at, Index row, Index column, Index end) {
    float values[count][P::width];
    TN_UNROLL
    for (int i = 0; i < count * P::width; ++i)
      values[i / P::width][i % P::width] = tiles[i / P::width][at.row][at.column + i % P::width];
    span.finish(a, row, column, end, {values[0], values[count - 1]});
  });
}

}  // namespace tenon::cuda
