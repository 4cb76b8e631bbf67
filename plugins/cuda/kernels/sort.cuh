// Stable argsort, as a merge sort: in registers, then in a block's shared memory, then a launch
// for each doubling. Only as many entries of a run are kept as the result needs, which makes top-k
// cheap.
#pragma once

#include "plugins/cuda/kernels/elements.cuh"

namespace tenon::cuda {

// Entries order as their elements do, and then by index, so no two are equal.
struct NarrowEntry {
  u64 bits;

  static TN_INLINE u32 key_of(i64 x) { return u32(x) ^ 1u << 31; }
  static TN_INLINE u32 key_of(float x) {
    const u32 own = bits_of(x + 0.f);  // the sum makes -0 into 0
    return x != x ? ~0u : own >> 31 != 0 ? ~own : own | 1u << 31;
  }

  template <class T>
  static TN_INLINE NarrowEntry of(T x, u32 index, bool descending) {
    return {u64(descending ? ~key_of(x) : key_of(x)) << 32 | index};
  }
  static TN_INLINE NarrowEntry last() { return {~0ul}; }
  TN_INLINE u32 index() const { return u32(bits); }
  TN_INLINE bool operator<(NarrowEntry other) const { return bits < other.bits; }
};

struct WideEntry {
  i64 key;
  u64 place;

  static TN_INLINE WideEntry of(i64 x, u32 index, bool descending) {
    return {descending ? ~x : x, index};
  }
  static TN_INLINE WideEntry last() { return {highest_i64, ~0ul}; }
  TN_INLINE u32 index() const { return u32(place); }
  TN_INLINE bool operator<(WideEntry other) const {
    return key < other.key || (key == other.key && place < other.place);
  }
};

// The neighbouring entries of a run that one thread makes.
template <class Entry>
struct Hand {
  static constexpr int size = 8;
  Entry entries[size];

  // Batcher's odd-even network.
  TN_INLINE void sort() {
    constexpr int pairs[] = {001, 023, 045, 067, 002, 013, 046, 057, 012, 056,
                             004, 015, 026, 037, 024, 035, 012, 034, 056};
    TN_UNROLL
    for (int i = 0; i < 19; ++i) {
      const Entry first = entries[pairs[i] / 8], second = entries[pairs[i] % 8];
      entries[pairs[i] / 8] = second < first ? second : first;
      entries[pairs[i] % 8] = second < first ? first : second;
    }
  }

  // Takes those from `rank` on of two merged runs, which at() gives for [0, middle) and for
  // [middle, end). A binary search finds how many of the earlier ones come from the first.
  template <class At>
  TN_INLINE void merge(At at, u32 middle, u32 end, u32 rank) {
    u32 left = rank - min(rank, end - middle);
    for (u32 high = min(rank, middle); left < high;) {
      const u32 tried = (left + high) / 2;
      if (at(middle + rank - 1 - tried) < at(tried)) {
        high = tried;
      } else {
        left = tried + 1;
      }
    }
    u32 right = middle + rank - left;
    const auto head = [&](u32 place, u32 until) {
      return place < until ? at(place) : Entry::last();
    };
    Entry first = head(left, middle), second = head(right, end);
    TN_UNROLL
    for (int i = 0; i < size; ++i) {
      const bool takes_second = second < first;
      entries[i] = takes_second ? second : first;
      left += !takes_second;
      right += takes_second;
      const Entry next = head(takes_second ? right : left, takes_second ? end : middle);
      first = takes_second ? first : next;
      second = takes_second ? next : second;
    }
  }
};

// A launch makes numbers[0] runs of each row, of numbers[1] entries each, a power of two. They go
// to scratch + numbers[2], or to the result if there is one. The launch before left numbers[3]
// entries of each row at scratch + numbers[4].
template <class Source, class Result>
struct Runs {
  using Entry = Either<sizeof(typename Source::Type::Stored) <= 4, NarrowEntry, WideEntry>;

  static TN_INLINE const Entry* earlier(const Arguments& a, i64 row) {
    return reinterpret_cast<const Entry*>(a.scratch + a.numbers[4]) + row * a.numbers[3];
  }

  // `run` counts through all rows.
  static TN_INLINE void put(const Arguments& a, i64 run, u32 rank, Entry entry) {
    if (a.numbers[0] > 1) {
      reinterpret_cast<Entry*>(a.scratch + a.numbers[2])[run * a.numbers[1] + rank] = entry;
    } else if (rank < Result::columns(a)) {
      *Result::at(a, run, rank) = entry.index();
    }
  }
};

// Each `length` elements of a row make a run or, if `again`, each `length` earlier entries.
template <class Source, class Result, bool descending, int length, int threads, bool again>
TN_INLINE void sort_runs(const Arguments& a) {
  using All = Runs<Source, Result>;
  using Entry = typename All::Entry;
  constexpr u32 held = Hand<Entry>::size, members = length / held;
  __shared__ Entry shared[threads * (held + 1)];
  const auto slot = [&](u32 place) -> Entry& { return shared[place + place / held]; };
  start_kernel(a);
  const u32 runs = a.numbers[0], kept = a.numbers[1];
  const i64 first_run = i64(blockIdx.x) * (threads / members);
  const i64 run = first_run + threadIdx.x / members, row = run / runs;

  Hand<Entry> hand;
  const i64 end = row >= Source::rows(a) ? 0 : again ? a.numbers[3] : Source::columns(a);
  TN_UNROLL
  for (int i = 0; i < held; ++i) {
    const i64 column = run % runs * length + i * members + threadIdx.x % members;
    hand.entries[i] =
        column >= end ? Entry::last()
        : again       ? All::earlier(a, row)[column]
                : Entry::of(Source::Type::read(*Source::at(a, row, column)), column, descending);
  }
  hand.sort();

  // Shared memory holds `count` runs of `size` entries, one after another.
  const u32 own = threadIdx.x * held;
  u32 count = threads, size = held;
  TN_ROLLED
  while (true) {
    if (own < count * size) {
      TN_UNROLL
      for (int i = 0; i < held; ++i) slot(own + i) = hand.entries[i];
    }
    __syncthreads();
    if (count == threads / members) break;
    const u32 half = size;
    count /= 2;
    size = min(2 * half, kept);
    if (own < count * size) {
      const u32 rank = own & (size - 1), start = (own - rank) * (size == half ? 2 : 1);
      hand.merge([&](u32 place) { return slot(start + place); }, half, 2 * half, rank);
    }
    __syncthreads();
  }
  for (u32 i = threadIdx.x; i < count * size; i += threads) {
    const i64 which = first_run + (i >> (__ffs(size) - 1));
    if (which < Source::rows(a) * runs) All::put(a, which, i & (size - 1), slot(i));
  }
}

// Merges each two earlier runs, of numbers[5] entries.
template <class Source, class Result>
TN_INLINE void merge_runs(const Arguments& a) {
  using All = Runs<Source, Result>;
  Hand<typename All::Entry> hand;
  start_kernel(a);
  const i64 own = (i64(blockIdx.x) * blockDim.x + threadIdx.x) * hand.size;
  const i64 run = own / a.numbers[1], row = run / a.numbers[0];
  if (row >= Source::rows(a)) return;
  const u32 rank = own % a.numbers[1], half = a.numbers[5];
  const i64 start = run % a.numbers[0] * 2 * half;
  const u32 end = min(a.numbers[3] - start, 2 * i64(half));
  const auto* entries = All::earlier(a, row) + start;
  hand.merge([&](u32 place) { return entries[place]; }, half, end, min(rank, end));
  TN_UNROLL
  for (int i = 0; i < hand.size; ++i) All::put(a, run, rank + i, hand.entries[i]);
}

}  // namespace tenon::cuda
