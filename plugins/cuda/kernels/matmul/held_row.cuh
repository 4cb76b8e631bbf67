// The forms in which few_rows.cuh holds one row of activations. Each lane multiplies its own
// columns.
#pragma once

#include "plugins/cuda/kernels/matmul/weights.cuh"
#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

struct LaneSums {
  using Sums = float[1][2];

  template <class Put>
  static TN_INLINE void hand_over(const Sums& sums, Put put) {
    const float first = Team<4, 32>::combine<op::Add>(sums[0][0]);
    const float second = Team<4, 32>::combine<op::Add>(sums[0][1]);
    if (lane_id() % 4 == 0) put(0, first, second);
  }
};

// For dense weights: F32, in the order in which the lanes read it.
template <class W, int columns, int /*tokens*/>
struct FloatRow : LaneSums {
  static constexpr int owned = W::chunk_columns / 4;
  float4 quads[W::chunks][owned / 4][4];

  template <class Members, class Row>
  TN_INLINE void take(Row& row, int /*token*/) {
    row.values(columns, [&](u32 column, const float(&v)[8]) {
      if (column >= columns) return;
      auto& chunk = quads[column / W::chunk_columns];
      chunk[column % owned / 4][column / owned % 4] = {v[0], v[1], v[2], v[3]};
      chunk[column % owned / 4 + 1][column / owned % 4] = {v[4], v[5], v[6], v[7]};
    });
  }

  TN_INLINE void multiply(const char* copy, int chunk, Sums& sums) const {
    TN_UNROLL
    for (int half = 0; half < 2; ++half) {
      float sum = 0;
      TN_UNROLL
      for (int i = 0; i < 4; ++i) {
        float w[W::piece];
        W::Operand::template load<W::piece, true>(w, W::own_piece(copy, half, i), 0, 1);
        TN_UNROLL
        for (int q = 0; q < W::piece; q += 4) {
          const float4 v = quads[chunk][(i * W::piece + q) / 4][lane_id() % 4];
          sum = fmaf(w[q], v.x, fmaf(w[q + 1], v.y, fmaf(w[q + 2], v.z, fmaf(w[q + 3], v.w, sum))));
        }
      }
      sums[0][half] += sum;
    }
  }
};

// For packed weights: 16-bit integers with a scale for each 32. With 8 bits, an outlier such as
// GPT-2 has would round its neighbours away.
template <class W, int columns, int /*tokens*/>
struct IntegerRow : LaneSums {
  using F = typename W::Format;
  using Weights = Codes<F>;
  static constexpr int groups = Weights::groups;

  // Two quads, each in the order of its fields.
  using Eight = Vector<u32, 4>;
  Eight levels[columns / slab_columns][4][4];  // by slab, eight of a lane's 32 columns, and c
  // Each group's total is a sum of levels, or for formats with a minimum that sum times the scale.
  static_assert(!F::has_min || Weights::zero == 0);
  struct alignas(8 * groups) Unit {
    float scale;
    Either<F::has_min, float, int> totals[groups];
  } units[columns / 32];

  // Four neighbouring lanes bring 32 values, eight each.
  template <class Members, class Row>
  TN_INLINE void take(Row& row, int /*token*/) {
    row.values(columns, [&](u32 column, const float(&values)[8]) {
      u32 top = 0;  // compared as bits, so that a NaN wins and spreads
      TN_UNROLL
      for (const float value : values) top = max(top, bits_of(value) & 0x7fffffff);
      top = max(top, __shfl_xor_sync(all_lanes, top, 1));
      top = max(top, __shfl_xor_sync(all_lanes, top, 2));

      const float scale = float_from_bits(max(top, 0x08000000u)) * (1.f / 32760);
      const float inverse = __fdividef(1, scale);
      // Adding 1.5 * 2^23 leaves the rounded integer in the lowest bits.
      const auto level = [&](int i) { return bits_of(fmaf(values[i], inverse, 12582912.f)); };
      const auto pair = [&](int i) { return __byte_perm(level(i), level(i + 2), 0x5410); };
      const Eight own{pair(0), pair(1), pair(4), pair(5)};
      int sum = 0;
      TN_UNROLL
      for (const u32 two : own.items) sum = __dp2a_lo(int(two), 0x0101, sum);
      sum += __shfl_xor_sync(all_lanes, sum, 1);
      const int other = __shfl_xor_sync(all_lanes, sum, 2);
      if (column >= columns) return;
      levels[column / slab_columns][column / 8 % 4][column / 32 % 4] = own;
      Unit unit{scale};
      TN_UNROLL
      for (int g = 0; g < groups; ++g) {
        const int total = groups == 1 ? sum + other : g == 0 ? sum : other;
        if constexpr (F::has_min) {
          unit.totals[g] = scale * float(total);
        } else {
          unit.totals[g] = total;
        }
      }
      if (column % 32 == 0) units[column / 32] = unit;
    });
  }

  static TN_INLINE int dot(const Weights& weights, const Eight (&x)[4], int group) {
    int sums[2] = {};
    TN_UNROLL
    for (int q = group * 8 / groups; q < (group + 1) * 8 / groups; ++q) {
      // Every other field stays one higher, which saves shifting it.
      const int higher = Weights::is_one_field ? q / F::low_bits % 2 : 0;
      const u32* pairs = x[q / 2].items + q % 2 * 2;
      asm("dp2a.lo.s32.u32 %0, %1, %3, %0; dp2a.hi.s32.u32 %0, %2, %3, %0;"
          : "+r"(sums[higher])
          : "r"(pairs[0]), "r"(pairs[1]),
            "r"(higher ? weights.low.quad(q, F::low_bits) : weights.quad(q)));
    }
    return sums[0] + (sums[1] >> F::low_bits);
  }

  TN_INLINE void multiply(const char* copy, int chunk, Sums& sums) const {
    const int c = lane_id() % 4;
    TN_UNROLL
    for (int s = 0; s < W::chunk_slabs; ++s) {
      const int slab = chunk * W::chunk_slabs + s;
      const Eight x[4] = {levels[slab][0][c], levels[slab][1][c], levels[slab][2][c],
                          levels[slab][3][c]};
      const Unit unit = units[slab * 4 + c];
      TN_UNROLL
      for (int half = 0; half < 2; ++half) {
        Weights weights;
        weights.load(W::slab_in(copy, s), half);
        TN_UNROLL
        for (int g = 0; g < groups; ++g) {
          int products = dot(weights, x, g);
          if constexpr (F::has_min) {
            sums[0][half] -= weights.min(g) * unit.totals[g];
          } else {
            products -= Weights::zero * unit.totals[g];
          }
          sums[0][half] += weights.scale(g) * (float(products) * unit.scale);
        }
      }
    }
  }
};

}  // namespace tenon::cuda
