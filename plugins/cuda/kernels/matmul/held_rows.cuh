// The forms in which few_rows.cuh holds several rows of activations: as 16-bit B fragments for the
// tensor cores, eight rows to each. Fewer rows than that repeat.
#pragma once

#include "plugins/cuda/kernels/matmul/row_scale.cuh"
#include "plugins/cuda/kernels/matmul/weights.cuh"

namespace tenon::cuda {

template <class Type, int tokens>
struct ScaledRows {
  static constexpr int eights = ceil_div(tokens, 8);
  alignas(16) float scales[eights * 8];

  // Which of the tokens * 4 pieces of a fragment is this lane's.
  static TN_INLINE int piece_of(int eight) { return (eight * 32 + lane_id()) % (tokens * 4); }

  // Returns what the row is to be multiplied by.
  template <class Members, class Row>
  TN_INLINE float scale(Row& row, int token) {
    const auto scale = RowScale<Type>::template of<Members>(row);
    if (Members::member() == 0) scales[token] = scale.value();
    return scale.inverse();
  }

  // sum_at(eight, i) is a lane's sum number i.
  template <class SumAt, class Put>
  TN_INLINE void unscale(SumAt sum_at, Put put) const {
    TN_UNROLL
    for (int i = 0; i < 2 * eights; ++i) {
      const int token = i / 2 * 8 + lane_id() % 4 * 2 + i % 2;
      if (token < tokens)
        put(token, sum_at(i / 2, i % 2) * scales[token], sum_at(i / 2, i % 2 + 2) * scales[token]);
    }
  }
};

// For dense weights.
template <class W, int columns, int tokens>
struct HalfRows : ScaledRows<typename W::Operand, tokens> {
  using Type = typename W::Operand;
  static constexpr int eights = HalfRows::ScaledRows::eights;
  using Sums = float[eights][4];

  // By slab, eight of a lane's 32 columns, and token * 4 + c. The rest spreads stores over banks.
  uint4 fragments[columns / slab_columns][4][tokens * 4 + 2];

  template <class Members, class Row>
  TN_INLINE void take(Row& row, int token) {
    const float factor = this->template scale<Members>(row, token);
    row.values(row.begin + columns, [&](u32 at, const float(&v)[8]) {
      const u32 column = at - row.begin;
      const auto pair = [&](int i) { return Type::pair(v[i] * factor, v[i + 1] * factor); };
      if (column >= columns) return;
      fragments[column / slab_columns][column / 8 % 4][token * 4 + column / 32 % 4] = {
          pair(0), pair(2), pair(4), pair(6)};
    });
  }

  TN_INLINE void multiply(const char* copy, int slab, Sums& sums) const {
    typename W::Fragments weights;
    weights.load(copy, slab, false);
    TN_UNROLL
    for (int i = 0; i < 4; ++i) {
      u32 first[4], last[4];
      weights.get(2 * i, first);
      weights.get(2 * i + 1, last);
      TN_UNROLL
      for (int e = 0; e < eights; ++e) {
        const uint4 x = fragments[slab][i][this->piece_of(e)];
        multiply_add(Type{}, sums[e], first, x.x, x.y);
        multiply_add(Type{}, sums[e], last, x.z, x.w);
      }
    }
  }

  template <class Put>
  TN_INLINE void hand_over(const Sums& sums, Put put) const {
    this->unscale([&](int e, int i) { return sums[e][i]; }, put);
  }
};

// For packed weights. Their codes go in as they are, as subnormal F16, and each group's products
// are scaled afterwards, which is less work than unpacking. One more product takes off the zeros or
// minimums: that of the groups' offsets and the totals of each 16 activations.
//
// Where an outlier meets a weight of zero, the two must cancel. So the totals are those of the
// rounded activations, in two halves, and both products see the same rounded scale.
template <class W, int columns, int tokens>
struct GroupRows : ScaledRows<F16, tokens> {
  using F = typename W::Format;
  using Weights = Codes<F, FieldsAcross>;
  static_assert(!F::has_min || Weights::zero == 0);
  static constexpr int groups = Weights::groups, eights = GroupRows::ScaledRows::eights;
  using Sums = float[2 * eights][4];  // of the codes, and then of the offsets

  // By slab, 32 columns, token * 4 + c and 16 columns. The rest spreads stores over banks.
  alignas(16) uint2 fragments[columns / slab_columns][4][tokens * 4 + 1][2];
  // By slab, token * 4 + 32 columns, and 16 columns. They are means, to stay in range.
  Vector<u32, 2> totals[columns / slab_columns][tokens * 4];

  // A lone field is left where it lies in its byte, and the activations make up for that.
  static TN_INLINE int bit_of(int quad) {
    return Weights::is_one_field ? FieldsAcross<F::low_bits>::shift_of(quad) : 0;
  }

  static TN_INLINE u32 code_pair(const Weights& weights, int quad, int pair) {
    if constexpr (!Weights::is_one_field)
      return __byte_perm(weights.quad(quad), 0, pair == 0 ? 0x4240 : 0x4341);
    const u32 mask = (Fields<F::low_bits>::mask & 0xff00ff) << bit_of(quad);
    return weights.low.word_with(quad) >> 8 * pair & mask;
  }

  // Four neighbouring lanes bring 32 values, eight each.
  template <class Members, class Row>
  TN_INLINE void take(Row& row, int token) {
    const int t = lane_id() / 2 % 2;
    const float factor =
        this->template scale<Members>(row, token) * (t == 0 ? 1 : 1.f / (1 << bit_of(4)));
    row.values(row.begin + columns, [&](u32 at, const float(&v)[8]) {
      u32 pairs[4];
      float total = 0;
      TN_UNROLL
      for (int i = 0; i < 4; ++i) {
        pairs[i] = F16::pair(v[2 * i] * factor, v[2 * i + 1] * factor);
        total += F16::read(pairs[i]) + F16::read(pairs[i] >> 16);
      }
      total += __shfl_xor_sync(all_lanes, total, 1);
      const float mean = total * (t == 0 ? 1.f / 16 : (1 << bit_of(4)) / 16.f);
      const u32 column = at - row.begin, slab = column / slab_columns, j = column / 32 % 4;
      if (column >= columns) return;
      auto* to = &fragments[slab][j][token * 4 + lane_id() % 2 * 2];
      to[0][t] = {pairs[0], pairs[1]}, to[1][t] = {pairs[2], pairs[3]};
      totals[slab][token * 4 + j].items[t] = F16::pair(mean, mean - F16::cast(mean));
    });
  }

  TN_INLINE void multiply_slab(const Slab<F>& copy, int slab, Sums& sums) const {
    Weights weights[2];
    u32 offsets[4];  // an A fragment, which has each twice, for the two halves of a total
    float scales[2][groups];
    TN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int half = i % 2, g = i / 2 % groups;
      if (i < 2) weights[half].load(copy, half);
      const float offset = F::has_min ? weights[half].min(g) : weights[half].scale(g);
      offsets[i] = F16::pair(offset, offset);
      scales[half][g] = F::has_min ? weights[half].scale(g) : F16::read(offsets[i]);
    }
    TN_UNROLL
    for (int e = 0; e < eights; ++e) {
      const Vector<u32, 2> x = totals[slab][this->piece_of(e)];
      multiply_add(F16{}, sums[eights + e], offsets, x.items[0], x.items[1]);
    }

    TN_UNROLL
    for (int j = 0; j < 4; ++j) {
      Vector<uint2, 2> x[eights];
      TN_UNROLL
      for (int e = 0; e < eights; ++e)
        x[e] = *reinterpret_cast<const Vector<uint2, 2>*>(fragments[slab][j][this->piece_of(e)]);
      TN_UNROLL
      for (int g = 0; g < groups; ++g) {
        float dots[eights][4] = {};
        TN_UNROLL
        for (int t = g * 2 / groups; t < (g + 1) * 2 / groups; ++t) {
          u32 codes[4];
          TN_UNROLL
          for (int i = 0; i < 4; ++i) codes[i] = code_pair(weights[i % 2], j + 4 * t, i / 2);
          TN_UNROLL
          for (int e = 0; e < eights; ++e)
            multiply_add(F16{}, dots[e], codes, x[e].items[t].x, x[e].items[t].y);
        }
        const float own[2] = {__shfl_sync(all_lanes, scales[0][g], j, 4),
                              __shfl_sync(all_lanes, scales[1][g], j, 4)};
        TN_UNROLL
        for (int i = 0; i < 4 * eights; ++i)
          sums[i / 4][i % 4] += own[i % 4 / 2] * dots[i / 4][i % 4];
      }
    }
  }

  TN_INLINE void multiply(const char* copy, int chunk, Sums& sums) const {
    TN_UNROLL
    for (int s = 0; s < W::chunk_slabs; ++s)
      multiply_slab(W::slab_in(copy, s), chunk * W::chunk_slabs + s, sums);
  }

  template <class Put>
  TN_INLINE void hand_over(const Sums& sums, Put put) const {
    constexpr float each_offset = 16 * (F::has_min ? 1 : Weights::zero);
    this->unscale(
        [&](int e, int i) { return sums[e][i] * 0x1p24f - sums[eights + e][i] * each_offset; },
        put);
  }
};

}  // namespace tenon::cuda
