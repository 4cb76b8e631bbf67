// Stable argsort: bitonic sorts of runs in shared memory, then merges of 32 runs at a time. Only as
// many entries of a run are kept as the result has, which makes top-k cheap.
#pragma once

#include "plugins/cuda/kernels/elements.cuh"

namespace tenon::cuda {

// Entries order as their elements do, and then by index, so no two are equal.
struct RealEntry {
  u64 bits;

  static TN_INLINE RealEntry of(float x, u32 index, bool descending) {
    const u32 own = bits_of(x + 0.f);  // the sum makes -0 into 0
    const u32 key = x != x ? ~0u : own >> 31 != 0 ? ~own : own | 1u << 31;
    return {u64(descending ? ~key : key) << 32 | index};
  }
  static TN_INLINE RealEntry last() { return {~0ul}; }
  TN_INLINE u32 index() const { return u32(bits); }
  TN_INLINE bool operator<(RealEntry other) const { return bits < other.bits; }
};

struct IntegerEntry {
  i64 key;
  u64 place;

  static TN_INLINE IntegerEntry of(i64 x, u32 index, bool descending) {
    return {descending ? ~x : x, index};
  }
  static TN_INLINE IntegerEntry last() { return {highest_i64, ~0ul}; }
  TN_INLINE u32 index() const { return u32(place); }
  TN_INLINE bool operator<(IntegerEntry other) const {
    return key < other.key || (key == other.key && place < other.place);
  }
};

// The numbers[0] runs of a row that a launch makes, of numbers[1] entries each, go to scratch +
// numbers[2]; a row that is one run goes to the result.
template <class Source, class Result>
struct Runs {
  using Entry = Either<sizeof(typename Source::Type::Value) == 4, RealEntry, IntegerEntry>;

  static TN_INLINE void put(const Arguments& a, i64 row, i64 run, i64 rank, Entry entry) {
    if (rank >= a.numbers[1]) return;
    if (a.numbers[0] > 1) {
      reinterpret_cast<Entry*>(
          a.scratch + a.numbers[2])[(row * a.numbers[0] + run) * a.numbers[1] + rank] = entry;
    } else if (rank < Result::columns(a)) {
      *Result::at(a, row, rank) = entry.index();
    }
  }
};

// A block of length / 2 threads sorts one run.
template <class Source, class Result, bool descending, int length>
TN_INLINE void sort_runs(const Arguments& a) {
  using Entry = typename Runs<Source, Result>::Entry;
  __shared__ Entry entries[length];
  start_kernel(a);
  const i64 row = blockIdx.x / a.numbers[0], run = blockIdx.x % a.numbers[0];
  for (int i = threadIdx.x; i < length; i += length / 2) {
    const i64 column = run * length + i;
    entries[i] = column < Source::columns(a)
                     ? Entry::of(*Source::at(a, row, column), column, descending)
                     : Entry::last();
  }
  for (int size = 2; size <= length; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      // Below this distance, a warp keeps to its own 64 entries.
      if (distance >= 32 || size == 2) __syncthreads();
      __syncwarp();
      const int low = 2 * threadIdx.x - (threadIdx.x & (distance - 1));
      const Entry first = entries[low], second = entries[low + distance];
      if ((second < first) == ((low & size) == 0))
        entries[low] = second, entries[low + distance] = first;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < length; i += length / 2)
    Runs<Source, Result>::put(a, row, run, i, entries[i]);
}

// Merges the numbers[3] runs of numbers[4] entries at scratch + numbers[5]. A warp places one
// entry: each lane counts the entries before it in one run. numbers[6] is the number of rows.
template <class Source, class Result>
TN_INLINE void merge_runs(const Arguments& a) {
  using Entry = typename Runs<Source, Result>::Entry;
  start_kernel(a);
  const i64 runs = a.numbers[3], length = a.numbers[4];
  const i64 place = (i64(blockIdx.x) * blockDim.x + threadIdx.x) / 32;
  const i64 row = place / length / runs, run = place / length % runs;
  if (row >= a.numbers[6]) return;
  const Entry* entries = reinterpret_cast<const Entry*>(a.scratch + a.numbers[5]);
  const Entry entry = entries[place];

  // Fillers are equal, so among them the earlier run goes first.
  const i64 other = run / 32 * 32 + lane_id();
  i64 low = 0;
  if (other == run) low = place % length;
  for (i64 high = other < runs && other != run ? length : 0; low < high;) {
    const i64 middle = (low + high) / 2;
    const Entry seen = entries[(row * runs + other) * length + middle];
    if (other < run ? !(entry < seen) : seen < entry) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  TN_UNROLL
  for (int distance = 16; distance > 0; distance /= 2)
    low += __shfl_xor_sync(all_lanes, low, distance);
  if (lane_id() != 0) return;
  Runs<Source, Result>::put(a, row, run / 32, low, entry);

  // A last merge of fewer runs is filled up to the common length.
  const i64 present = (runs - run / 32 * 32) * length;
  for (i64 rank = low + present; rank < a.numbers[1] && runs > 32; rank += present) {
    Runs<Source, Result>::put(a, row, run / 32, rank, Entry::last());
  }
}

}  // namespace tenon::cuda
