// What both attention kernels share. Their S describes an sdk::Attention: the views Queries, Keys,
// Values, Lengths, Mask and Result, and size, heads, group, causal, window, has_lengths,
// lengths_settled, has_mask, scale() and soft_cap().
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

template <class S>
struct Sequence {
  int queries, length;

  // A length that is out of range counts as 0.
  TN_INLINE Sequence(const Arguments& a, int batch) : queries(S::queries(a)), length(S::keys(a)) {
    if constexpr (S::has_lengths) {
      const int asked = *S::Lengths::at(a, batch);
      length = check_index(a, asked, length + 1L) ? asked : 0;
    }
  }

  // A query sees the keys from first_key() up to end_key().
  TN_INLINE int first_key(int query) const {
    return S::window == 0 ? 0 : int(max(i64(length - queries + query + 1) - S::window, 0L));
  }
  TN_INLINE int end_key(int query) const {
    return S::causal ? length - queries + query + 1 : length;
  }
};

// The rows that a task works on. The heads that share a key head are rows of one matrix: row r is
// head r % group of query r / group.
template <class S, int block_rows>
struct RowTile {
  const Arguments& a;
  const u32 task;
  const u32 key_head = task % (S::heads / S::group);
  const u32 rows = S::queries(a) * S::group;
  const u32 row_tiles = ceil_div<u32>(rows, block_rows);
  const u32 batch = task / (S::heads / S::group) / row_tiles;
  // The last rows see the most keys, so they start first.
  const u32 first_row = (row_tiles - 1 - task / (S::heads / S::group) % row_tiles) * block_rows;

  TN_INLINE int query_of(u32 row) const { return min(first_row + row, rows - 1) / S::group; }
  TN_INLINE int head_of(u32 row) const {
    return key_head * S::group + (first_row + row) % S::group;
  }
};

// Scores are kept in units of log 2, for the hardware's exponential.
constexpr float log2_e = 1.44269504f;

template <class S>
TN_INLINE float scaled_score(float dot) {
  if constexpr (S::has_cap)
    return S::soft_cap() * log2_e * tanhf(dot * (S::scale() / S::soft_cap()));
  return dot * (S::scale() * log2_e);
}

// A finite mask, however low, must not become an infinite one.
template <class S>
TN_INLINE float masked_score(const Arguments& a, float score, int batch, int head, int query,
                             int key) {
  if constexpr (S::has_mask) {
    const float mask = *S::Mask::at(a, batch, head, query, key);
    return mask == -infinity() ? mask : score + (mask < -2e38f ? -2e38f : mask) * log2_e;
  }
  return score;
}

// 2^(score - top), which is 0 while no key has been seen.
TN_INLINE float weight_of(float score, float top) {
  float weight;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"(score - (top == -infinity() ? 0 : top)));
  return weight;
}

// A softmax-weighted sum of n values over some of the keys.
template <int n>
struct Mixture {
  float top = -infinity(), weight = 0;
  float sums[n] = {};

  TN_INLINE void add(float other_top, float other_weight, const float* other_sums) {
    const float new_top = fmaxf(top, other_top);
    const float kept = weight_of(top, new_top), added = weight_of(other_top, new_top);
    top = new_top;
    weight = weight * kept + other_weight * added;
    TN_UNROLL
    for (int i = 0; i < n; ++i) sums[i] = sums[i] * kept + other_sums[i] * added;
  }

  TN_INLINE void normalize() {
    const float inverse = weight == 0 ? 0 : 1 / weight;
    TN_UNROLL
    for (int i = 0; i < n; ++i) sums[i] *= inverse;
  }
};

}  // namespace tenon::cuda
