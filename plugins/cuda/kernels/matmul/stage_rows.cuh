// Computes a matmul's activations into scratch, for the products that take many rows at once. A
// block takes one row.
#pragma once

#include "plugins/cuda/kernels/matmul/row_scale.cuh"
#include "plugins/cuda/kernels/packing.h"

namespace tenon::cuda {

// Row after row, `pitch` elements apart, which is a multiple of 8.
struct RowMajorOrder {
  i64 pitch;

  TN_INLINE i64 columns() const { return pitch; }

  template <class Type>
  TN_INLINE void put(char* base, i64 row, u64 column, const float (&values)[8]) const {
    if (column < pitch)
      Type::template store<8, true>(values, base, i64(row * pitch + column), i64(1));
  }
};

// For each `tokens` rows and each slab, the very bytes that a tensor core reads as B: two halves of
// 64 columns, swizzled, with the columns in the order in which the weights' fragments have them.
template <int slabs>
struct FragmentOrder {
  i64 tokens;

  TN_INLINE int columns() const { return slabs * slab_columns; }

  template <class Type>
  TN_INLINE void put(char* base, u32 row, u32 column, const float (&values)[8]) const {
    const u32 token = row % u32(tokens);
    const u32 fragment = column % 32 / 4;
    const i64 half = (i64(row / u32(tokens)) * slabs + column / slab_columns) * 2 + fragment / 4;
    char* line = base + (half * tokens + token) * 128;

    // Of each of a lane's four pairs, the same pair of the lanes 4, 8 and 12 away makes a 16-byte
    // piece. Two exchanges turn that into one whole piece for each lane.
    u32 pairs[4];
    TN_UNROLL
    for (int i = 0; i < 4; ++i) pairs[i] = Type::pair(values[2 * i], values[2 * i + 1]);
    const int c = lane_id() / 4 % 4;
    TN_UNROLL
    for (int bit = 1; bit <= 2; bit *= 2) {
      TN_UNROLL
      for (int i = 0; i < 4; ++i) {
        if ((i & bit) != 0) continue;
        const bool upper = (c & bit) != 0;
        const u32 other = __shfl_xor_sync(all_lanes, upper ? pairs[i] : pairs[i + bit], 4 * bit);
        pairs[i] = upper ? other : pairs[i];
        pairs[i + bit] = upper ? pairs[i + bit] : other;
      }
    }
    if (column >= columns()) return;
    const u32 piece = (fragment % 4 * 2 + c) ^ token % 8;
    *reinterpret_cast<uint4*>(line + piece * 16) = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
};

// The rows go to scratch + numbers[0], in an Order made from numbers[2]. Their scales go to scratch
// + numbers[1].
template <class A, class Type, class Order, int threads, int kept_steps>
TN_INLINE void stage_rows(const Arguments& a) {
  using Members = Team<threads, threads>;
  let_next_kernel_start();
  const Order order{a.numbers[2]};
  Row<A, Members, 8, kept_steps> row(a, blockIdx.x, 0, A::columns(a));
  row.fetch_settled();
  wait_for_inputs(a);
  row.fetch_rest();
  row.reduce();

  const auto scale = RowScale<Type>::template of<Members>(row);
  float* scales = reinterpret_cast<float*>(a.scratch + a.numbers[1]);
  if (threadIdx.x == 0) scales[blockIdx.x] = scale.value();
  row.values(order.columns(), [&](auto column, float(&values)[8]) {
    TN_UNROLL
    for (int i = 0; i < 8; ++i) values[i] *= scale.inverse();
    order.template put<Type>(a.scratch + a.numbers[0], blockIdx.x, column, values);
  });
}

}  // namespace tenon::cuda
