// Attention in full F32, for any cache type, head size and strides.
//
// Rows are as in RowTile, so a key head's cache is read once. A lane has the scores of `lane_rows`
// rows and `lane_keys` keys of a tile, and an eighth of those rows' sums. Up to numbers[0] blocks
// share the keys, and the last of them to finish puts their results together.
#pragma once

#include "plugins/cuda/kernels/attention/scores.cuh"
#include "plugins/cuda/kernels/copies.cuh"

namespace tenon::cuda {

// `aligned` says that all rows start and end on a multiple of four elements.
template <class S, int lane_rows, int lane_keys, bool aligned>
struct GeneralAttention {
  using Four = Vector<float, 4>;
  static constexpr int threads = 128, block_rows = 16 * lane_rows, tile_keys = 8 * lane_keys;
  static constexpr int lane_fours = ceil_div(S::size, 32), fours = 8 * lane_fours;
  using Sums = Mixture<4 * lane_fours>;
  using Line = Four[fours + 1];  // the extra one spreads lines over the banks

  struct Shared {
    Line queries[block_rows], keys[tile_keys], values[tile_keys];
    Four weights[block_rows][tile_keys / 4 + 2];
  };

  const Arguments& a;
  Shared& shared = dynamic_shared<Shared>();
  const u32 splits = a.numbers[0];
  const RowTile<S, block_rows> work{a, blockIdx.x / splits};
  const LaneGrid lane;
  const int warp_row = warp_id() * 4 * lane_rows;
  Sums sums[lane_rows];

  TN_INLINE int own_row(int i) const { return warp_row + 4 * i + lane.row; }

  template <class Op>
  static TN_INLINE float across_keys(float value) {
    TN_UNROLL
    for (int distance = 2; distance <= 8; distance *= 2)
      value = Op::combine(value, __shfl_xor_sync(all_lanes, value, distance));
    return value;
  }

  // Starts to fill the first `present` lines from the addresses that source(line) gives, and the
  // others with zeros. Line 0 is always there.
  template <class Type, int count, class Source>
  TN_INLINE void fetch(Line (&lines)[count], int present, Source source) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < count * fours; i += threads) {
      const int line = i / fours, d = i % fours * 4;
      const bool inside = line < present && d < S::size;
      const auto* from = source(inside ? line : 0) + (inside ? d : 0);
      Four& to = lines[line][d / 4];
      if constexpr (aligned && sizeof *from == 4) {
        LaneCopies::copy_16(reinterpret_cast<char*>(&to), reinterpret_cast<const char*>(from),
                            inside);
      } else {
        Four four;
        TN_UNROLL
        for (int v = 0; v < 4; ++v)
          four.items[v] = inside && d + v < S::size ? Type::read(from[v]) : 0;
        to = four;
      }
    }
    LaneCopies::end_batch();
  }

  template <class View>
  TN_INLINE void fetch_cache(Line (&lines)[tile_keys], int start, int end) const {
    if (start >= end) return;
    fetch<typename View::Type>(lines, end - start, [&](int key) {
      return View::at(a, work.batch, start + key, work.key_head, 0);
    });
  }

  static TN_INLINE void wait_for_lines() {
    LaneCopies::wait_for_all_but<0>();
    __syncthreads();
  }

  // Leaves the tile's weights in shared memory, and scales the sums so far to match.
  TN_INLINE void weigh(const Sequence<S>& sequence, int start) {
    float scores[lane_rows][lane_keys] = {};
#pragma unroll 2
    for (int d = 0; d < ceil_div(S::size, 4); ++d) {
      Four keys[lane_keys];
      TN_UNROLL
      for (int j = 0; j < lane_keys; ++j) keys[j] = shared.keys[8 * j + lane.column][d];
      TN_UNROLL
      for (int i = 0; i < lane_rows; ++i) {
        const Four query = shared.queries[own_row(i)][d];
        TN_UNROLL
        for (int v = 0; v < 4; ++v) {
          TN_UNROLL
          for (int j = 0; j < lane_keys; ++j) scores[i][j] += query.items[v] * keys[j].items[v];
        }
      }
    }

    const bool hides = S::has_mask || start < sequence.first_key(work.query_of(block_rows - 1)) ||
                       start + tile_keys > sequence.end_key(work.query_of(0));
    TN_UNROLL
    for (int i = 0; i < lane_rows; ++i) {
      const int row = own_row(i), query = work.query_of(row);
      TN_UNROLL
      for (float& score : scores[i]) score = scaled_score<S>(score);
      if (hides) {
        TN_UNROLL
        for (int j = 0; j < lane_keys; ++j) {
          const int key = start + 8 * j + lane.column;
          scores[i][j] =
              key < sequence.first_key(query) || key >= sequence.end_key(query)
                  ? -infinity()
                  : masked_score<S>(a, scores[i][j], work.batch, work.head_of(row), query, key);
        }
      }
      float top = sums[i].top;
      TN_UNROLL
      for (const float score : scores[i]) top = fmaxf(top, score);
      top = across_keys<op::Maximum>(top);
      const float kept = weight_of(sums[i].top, top);
      float total = 0;
      TN_UNROLL
      for (int j = 0; j < lane_keys; ++j) {
        total += reinterpret_cast<float*>(shared.weights[row])[8 * j + lane.column] =
            weight_of(scores[i][j], top);
      }
      sums[i].top = top;
      sums[i].weight = sums[i].weight * kept + total;
      TN_UNROLL
      for (float& sum : sums[i].sums) sum *= kept;
    }
  }

  TN_INLINE void add_values() {
#pragma unroll 2
    for (int k = 0; k < tile_keys / 4; ++k) {
      Four weights[lane_rows];
      TN_UNROLL
      for (int i = 0; i < lane_rows; ++i) weights[i] = shared.weights[own_row(i)][k];
      TN_UNROLL
      for (int step = 0; step < 4 * lane_fours; ++step) {
        const int key = step / lane_fours, j = step % lane_fours;
        const Four value = shared.values[4 * k + key][8 * j + lane.column];
        TN_UNROLL
        for (int i = 0; i < 4 * lane_rows; ++i)
          sums[i / 4].sums[4 * j + i % 4] += weights[i / 4].items[key] * value.items[i % 4];
      }
    }
  }

  // Returns whether this block now has the sums over all keys.
  TN_INLINE bool join_splits() {
    Sums* parts =
        reinterpret_cast<Sums*>(a.scratch) + i64(work.task) * splits * lane_rows * threads;
    const auto part = [&](u32 split, int i) -> Sums& {
      return parts[(split * lane_rows + i) * threads + threadIdx.x];
    };
    TN_UNROLL
    for (int i = 0; i < lane_rows; ++i) {
      if (work.first_row + own_row(i) < work.rows) part(blockIdx.x % splits, i) = sums[i];
    }
    if (!is_last_block(a, work.task, splits)) return false;
    TN_UNROLL
    for (int i = 0; i < lane_rows; ++i) {
      sums[i] = {};
#pragma unroll 4
      for (u32 split = 0; split < (work.first_row + own_row(i) < work.rows ? splits : 0); ++split)
        sums[i].add(part(split, i).top, part(split, i).weight, part(split, i).sums);
    }
    return true;
  }

  template <bool may_split>
  TN_INLINE void run() {
    start_kernel(a);
    const Sequence<S> sequence(a, work.batch);
    int begin = sequence.first_key(work.query_of(0));
    int end = sequence.end_key(work.query_of(block_rows - 1));
    const int share = ceil_div(ceil_div(max(end - begin, 0), tile_keys), int(splits)) * tile_keys;
    begin += blockIdx.x % splits * share;
    end = min(end, begin + share);

    fetch<F32>(shared.queries, work.rows - work.first_row, [&](int row) {
      return S::Queries::at(a, work.batch, work.query_of(row), work.head_of(row), 0);
    });
    fetch_cache<typename S::Keys>(shared.keys, begin, end);
    const bool has_rows = work.first_row + warp_row < work.rows;
    TN_ROLLED
    for (int start = begin; start < end; start += tile_keys) {
      wait_for_lines();
      fetch_cache<typename S::Values>(shared.values, start, end);
      if (has_rows) weigh(sequence, start);
      wait_for_lines();
      fetch_cache<typename S::Keys>(shared.keys, start + tile_keys, end);
      if (has_rows) add_values();
    }
    LaneCopies::wait_for_all_but<0>();

    TN_UNROLL
    for (Sums& own : sums) own.weight = across_keys<op::Add>(own.weight);
    if (may_split && splits > 1 && !join_splits()) return;
    TN_UNROLL
    for (int i = 0; i < lane_rows; ++i) {
      const int row = own_row(i);
      if (work.first_row + row >= work.rows) break;
      sums[i].normalize();
      char* to = reinterpret_cast<char*>(
          S::Result::at(a, work.batch, work.query_of(row), work.head_of(row), 0));
      constexpr int n = aligned ? 4 : 1;
      TN_UNROLL
      for (int j = 0; j < 4 * lane_fours; j += n) {
        const int d = j / 4 * 32 + lane.column * 4 + j % 4;
        if (d < S::size) S::Result::Type::template store<n, true>(&sums[i].sums[j], to, d, 1);
      }
    }
  }
};

}  // namespace tenon::cuda
