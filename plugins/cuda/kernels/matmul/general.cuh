// The product that takes any weights, strides and batches, in full F32; and the epilogue for
// products that were left in scratch, by it or by cuBLASLt.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// Multiplies the F32 rows at scratch + numbers[0], numbers[2] apart, by W, into scratch +
// numbers[1]. W has rows, columns, depth, along_depth, offset() and element(). A block of 256
// computes 64 x 64 products.
template <class W>
TN_INLINE void multiply_general(const Arguments& a) {
  constexpr int side = 64, step = 16;
  __shared__ Vector<float, 4> tiles[2][step][side / 4 + 1];
  start_kernel(a);
  const i64 rows = W::rows(a), columns = W::columns(a), depth = W::depth(a);
  const u32 column_tiles = ceil_div<i64>(columns, side), row_tiles = ceil_div<i64>(rows, side);
  const i64 first_column = i64(blockIdx.x % column_tiles) * side;
  const i64 first_row = i64(blockIdx.x / column_tiles % row_tiles) * side;
  const i64 batch = blockIdx.x / column_tiles / row_tiles;
  const float* x =
      reinterpret_cast<const float*>(a.scratch + a.numbers[0]) + batch * rows * a.numbers[2];
  const i64 offset = W::offset(a, batch);

  // Long sums go through a second level, which keeps their rounding error small.
  float totals[4][4] = {}, sums[4][4] = {};
  for (i64 start = 0; start < depth; start += step) {
    __syncthreads();
    TN_UNROLL
    for (int i = threadIdx.x; i < side * step; i += 256) {
      const int r = i / step, k = i % step;
      const bool inside = first_row + r < rows && start + k < depth;
      tiles[0][k][r / 4].items[r % 4] = inside ? x[(first_row + r) * a.numbers[2] + start + k] : 0;
      const int n = W::along_depth ? r : i % side, d = W::along_depth ? k : i / side;
      const bool present = first_column + n < columns && start + d < depth;
      tiles[1][d][n / 4].items[n % 4] =
          present ? W::element(a, offset, first_column + n, start + d) : 0;
    }
    __syncthreads();
    TN_UNROLL
    for (int k = 0; k < step; ++k) {
      const Vector<float, 4> left = tiles[0][k][threadIdx.x / 16],
                             right = tiles[1][k][threadIdx.x % 16];
      TN_UNROLL
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += left.items[i / 4] * right.items[i % 4];
    }
    if (start % 512 != 512 - step) continue;
    TN_UNROLL
    for (int i = 0; i < 16; ++i) totals[i / 4][i % 4] += sums[i / 4][i % 4], sums[i / 4][i % 4] = 0;
  }
  float* products = reinterpret_cast<float*>(a.scratch + a.numbers[1]) + batch * rows * columns;
  TN_UNROLL
  for (int i = 0; i < 16; ++i) {
    const i64 row = first_row + threadIdx.x / 16 * 4 + i / 4;
    const i64 column = first_column + threadIdx.x % 16 * 4 + i % 4;
    if (row < rows && column < columns)
      products[row * columns + column] = totals[i / 4][i % 4] + sums[i / 4][i % 4];
  }
}

// The products are at scratch + numbers[0], the second weight's at scratch + numbers[2], and if
// `scaled` the rows' scales at scratch + numbers[1]. A thread takes one span.
template <class P, int pair_distance, bool scaled>
TN_INLINE void finish_products(const Arguments& a) {
  using Index = typename P::Index;
  constexpr int n = P::width;
  start_kernel(a);
  const Index point = (Index(blockIdx.x) * blockDim.x + threadIdx.x) * n;
  const Index columns = P::columns(a), row = point / columns, column = point % columns;
  if (row >= P::rows(a)) return;
  Span<P, n> span;
  span.fetch(a, row, column, columns);
  const float scale = scaled ? reinterpret_cast<const float*>(a.scratch + a.numbers[1])[row] : 1;
  float first[n], second[n];
  F32::load<n, true>(first, a.scratch + a.numbers[0], point, Index(1));
  if constexpr (pair_distance == 0)
    F32::load<n, true>(second, a.scratch + a.numbers[2], point, Index(1));
  TN_UNROLL
  for (int v = 0; v < n; ++v) {
    if constexpr (pair_distance != 0) {
      second[v] =
          reinterpret_cast<const float*>(a.scratch + a.numbers[0])[(point + v) ^ pair_distance];
    }
    first[v] *= scale;
    second[v] *= scale;
  }
  span.finish(a, row, column, columns, {first, second});
}

}  // namespace tenon::cuda
