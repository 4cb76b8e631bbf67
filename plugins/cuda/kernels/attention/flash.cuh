// Flash attention on tensor cores, for a 16-bit cache with aligned rows.
//
// Rows are as in RowTile, so a key head's cache is read once. A block has `row_warps` times 16
// rows, and `key_warps` warps share each tile of keys. With few rows, up to numbers[0] blocks share
// more than numbers[1] tiles, and the last of them to finish puts their results together.
#pragma once

#include "plugins/cuda/kernels/attention/scores.cuh"
#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

template <class S, int row_warps, int key_warps, int warp_keys, int stages>
struct FlashAttention {
  using Cache = typename S::Keys::Type;
  static constexpr int threads = row_warps * key_warps * 32;
  static constexpr int block_rows = row_warps * 16;
  static constexpr int tile_keys = key_warps * warp_keys;
  static constexpr int padded = ceil_div(S::size, 16) * 16;
  static constexpr int pitch = padded * 2 + 16;  // the extra bytes spread rows over the banks

  struct alignas(16) Part {
    float sums[padded];
    float top, weight, unused[6];
  };
  union Shared {
    char tiles[stages][2][tile_keys][pitch];
    Part parts[key_warps][block_rows];
  };

  const Arguments& a;
  Shared& shared = dynamic_shared<Shared>();
  const u32 most_splits = a.numbers[0];
  const u32 split = blockIdx.x % most_splits;
  const RowTile<S, block_rows> work{a, blockIdx.x / most_splits};
  const u32 row_count = min(work.rows - work.first_row, u32(block_rows));

  int begin, end;  // this block's keys
  u32 splits;

  TN_INLINE void choose_keys(const Sequence<S>& sequence) {
    begin = sequence.first_key(work.query_of(0));
    end = sequence.end_key(work.query_of(row_count - 1));
    const u32 tiles = max(ceil_div(end - begin, tile_keys), 1);
    const u32 share = max(ceil_div(tiles, most_splits), tiles <= a.numbers[1] ? tiles : 0);
    splits = ceil_div(tiles, share);
    begin += split * share * tile_keys;
    end = min(end, begin + int(share * tile_keys));
  }

  // Calls visit(which, key in the tile, byte in its row, address, present) for each 16 bytes.
  template <class Visit>
  TN_INLINE void each_piece(int start, Visit visit) const {
    constexpr int pieces = padded / 8;
    TN_UNROLL
    for (int first = 0; first < tile_keys * pieces; first += threads) {
      const int i = first + threadIdx.x;
      if (first + threads > tile_keys * pieces && i >= tile_keys * pieces) break;
      const int key = i / pieces, d = i % pieces * 8;
      const bool present = start + key < end && (padded == S::size || d < S::size);
      const int at = present ? start + key : 0, from = present ? d : 0;
      visit(0, key, 2 * d, S::Keys::at(a, work.batch, at, work.key_head, from), present);
      visit(1, key, 2 * d, S::Values::at(a, work.batch, at, work.key_head, from), present);
    }
  }

  TN_INLINE void fetch(int tile) const {
    if (const int start = begin + tile * tile_keys; start < end) {
      each_piece(start, [&](int which, int key, int byte, const u16* from, bool present) {
        LaneCopies::copy_16(&shared.tiles[tile % stages][which][key][byte],
                            reinterpret_cast<const char*>(from), present);
      });
    }
    LaneCopies::end_batch();
  }

  // The kernels before may still write the cache, so until they end it goes no further than L2.
  TN_INLINE void warm_cache() const {
    TN_ROLLED
    for (int start = begin; start < min(end, begin + 2 * stages * tile_keys); start += tile_keys) {
      each_piece(start, [](int, int, int byte, const u16* from, bool present) {
        if (present && byte % 64 == 0) prefetch_to_l2(from);
      });
    }
  }

  // Leaves each warp's part of each row in shared memory.
  TN_INLINE void attend(const Sequence<S>& sequence) {
    const int lane = lane_id(), g = lane / 4, c = lane % 4;
    const int warp = warp_id();
    const int own_row = warp / key_warps * 16 + g, own_key = warp % key_warps * warp_keys;
    TN_UNROLL
    for (int tile = 0; tile < stages - 1; ++tile) fetch(tile);

    u32 queries[padded / 16][4];
    int first_keys[2], end_keys[2];
    TN_UNROLL
    for (int half = 0; half < 2; ++half) {
      const u32 row = own_row + half * 8;
      const float* q = S::Queries::at(a, work.batch, work.query_of(row), work.head_of(row), 2 * c);
      TN_UNROLL
      for (int d = 0; d < padded; d += 8) {
        const float2 pair =
            row < row_count && d < S::size ? *reinterpret_cast<const float2*>(q + d) : float2{};
        queries[d / 16][d / 8 % 2 * 2 + half] = Cache::pair(pair.x, pair.y);
      }
      first_keys[half] = sequence.first_key(work.query_of(row));
      end_keys[half] = min(end, sequence.end_key(work.query_of(row)));
    }

    float tops[2] = {-infinity(), -infinity()}, weights[2] = {};
    float sums[padded / 2] = {};
    for (int tile = 0; begin + tile * tile_keys < end; ++tile) {
      LaneCopies::wait_for_all_but<stages - 2>();
      __syncthreads();
      fetch(tile + stages - 1);
      const auto& keys = shared.tiles[tile % stages][0];
      const auto& values = shared.tiles[tile % stages][1];

      float scores[warp_keys / 2] = {};
      TN_UNROLL
      for (int d = 0; d < padded; d += 16) {
        TN_UNROLL
        for (int k = 0; k < warp_keys; k += 16) {
          u32 b[4];
          load_matrices(b,
                        &keys[own_key + k + lane / 16 * 8 + lane % 8][2 * d + lane / 8 % 2 * 16]);
          multiply_add(Cache{}, &scores[k / 2], queries[d / 16], b[0], b[1]);
          multiply_add(Cache{}, &scores[k / 2 + 4], queries[d / 16], b[2], b[3]);
        }
      }

      const int start = begin + tile * tile_keys + own_key;
      TN_UNROLL
      for (int i = 0; i < warp_keys / 2; ++i) scores[i] = scaled_score<S>(scores[i]);
      if (S::has_mask || start < first_keys[1] || start + warp_keys > end_keys[0]) {
        TN_UNROLL
        for (int i = 0; i < warp_keys / 2; ++i) {
          const int half = i / 2 % 2, key = start + i / 4 * 8 + 2 * c + i % 2;
          const u32 row = own_row + half * 8;
          scores[i] = key < first_keys[half] || key >= end_keys[half]
                          ? -infinity()
                          : masked_score<S>(a, scores[i], work.batch, work.head_of(row),
                                            work.query_of(row), key);
        }
      }

      TN_UNROLL
      for (int half = 0; half < 2; ++half) {
        float top = tops[half];
        TN_UNROLL
        for (int i = half * 2; i < warp_keys / 2; i += 4)
          top = fmaxf(top, fmaxf(scores[i], scores[i + 1]));
        top = fmaxf(top, __shfl_xor_sync(all_lanes, top, 1));
        top = fmaxf(top, __shfl_xor_sync(all_lanes, top, 2));
        const float kept = weight_of(tops[half], top);
        tops[half] = top;
        weights[half] *= kept;
        TN_UNROLL
        for (int i = half * 2; i < warp_keys / 2; i += 4) {
          scores[i] = weight_of(scores[i], top);
          scores[i + 1] = weight_of(scores[i + 1], top);
          weights[half] += scores[i] + scores[i + 1];
        }
        TN_UNROLL
        for (int i = half * 2; i < padded / 2; i += 4) sums[i] *= kept, sums[i + 1] *= kept;
      }

      TN_UNROLL
      for (int k = 0; k < warp_keys; k += 16) {
        u32 shares[4];
        TN_UNROLL
        for (int i = 0; i < 4; ++i)
          shares[i] = Cache::pair(scores[k / 2 + 2 * i], scores[k / 2 + 2 * i + 1]);
        TN_UNROLL
        for (int d = 0; d < padded; d += 16) {
          u32 b[4];
          load_matrices<true>(b, &values[own_key + k + lane % 16][2 * d + lane / 16 * 16]);
          multiply_add(Cache{}, &sums[d / 2], shares, b[0], b[1]);
          multiply_add(Cache{}, &sums[d / 2 + 4], shares, b[2], b[3]);
        }
      }
    }

    __syncthreads();
    TN_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float weight = Team<4, 32>::combine<op::Add>(weights[half]);
      if (own_row + half * 8 >= row_count) continue;
      Part& part = shared.parts[warp % key_warps][own_row + half * 8];
      if (c == 0) part.top = tops[half], part.weight = weight;
      TN_UNROLL
      for (int d = 0; d < padded; d += 8) {
        *reinterpret_cast<float2*>(&part.sums[d + 2 * c]) = {sums[d / 2 + half * 2],
                                                             sums[d / 2 + half * 2 + 1]};
      }
    }
    __syncthreads();
  }

  // Calls take(row, d, mixture) with four sums over parts[0], parts[block_rows] and so on. A thread
  // loads `batch_size` parts of `items` such fours at a time.
  template <u32 batch_size, u32 items, class Take>
  TN_INLINE void mix(const Part* parts, u32 count, Take take) const {
    constexpr u32 fours = S::size / 4;
    for (u32 start = threadIdx.x; start < row_count * fours; start += items * threads) {
      Mixture<4> mixtures[items];
      for (u32 first = 0; first < count; first += batch_size) {
        Vector<float, 4> sums[items * batch_size];
        float2 heads[items * batch_size];
        TN_UNROLL
        for (u32 p = 0; p < items * batch_size; ++p) {
          const u32 i = min(start + p / batch_size * threads, row_count * fours - 1);
          const Part& part = parts[min(first + p % batch_size, count - 1) * block_rows + i / fours];
          sums[p] = *reinterpret_cast<const Vector<float, 4>*>(&part.sums[i % fours * 4]);
          heads[p] = *reinterpret_cast<const float2*>(&part.top);
        }
        TN_UNROLL
        for (u32 p = 0; p < items * batch_size; ++p) {
          if (first + p % batch_size < count)
            mixtures[p / batch_size].add(heads[p].x, heads[p].y, sums[p].items);
        }
      }
      TN_UNROLL
      for (u32 item = 0; item < items; ++item) {
        const u32 i = start + item * threads;
        if (i < row_count * fours) take(i / fours, i % fours * 4, mixtures[item]);
      }
    }
  }

  TN_INLINE void run() {
    let_next_kernel_start();
    if constexpr (!S::lengths_settled) wait_for_inputs(a);
    const Sequence<S> sequence(a, work.batch);
    choose_keys(sequence);
    if constexpr (S::lengths_settled) {
      if constexpr (key_warps > 1) warm_cache();
      wait_for_inputs(a);
    }
    if (split >= splits) return;
    attend(sequence);

    const auto store = [&](u32 row, u32 d, Mixture<4>& mixture) {
      mixture.normalize();
      auto* to = S::Result::at(a, work.batch, work.query_of(row), work.head_of(row), d);
      S::Result::Type::template store<4, true>(mixture.sums, reinterpret_cast<char*>(to), 0, 1);
    };
    if (row_warps > 1 || splits == 1) return mix<key_warps, 1>(shared.parts[0], key_warps, store);

    Part* parts = reinterpret_cast<Part*>(a.scratch) + i64(work.task) * most_splits * block_rows;
    mix<key_warps, 1>(shared.parts[0], key_warps, [&](u32 row, u32 d, const Mixture<4>& mixture) {
      Part& part = parts[split * block_rows + row];
      F32::store<4, true>(mixture.sums, reinterpret_cast<char*>(part.sums), int(d), 1);
      if (d == 0) part.top = mixture.top, part.weight = mixture.weight;
    });
    if (!is_last_block(a, work.task, splits)) return;
    if (row_count * (S::size / 4) > threads) return mix<4, 4>(parts, splits, store);
    mix<8, 1>(parts, splits, store);
  }
};

}  // namespace tenon::cuda
