// Scatter. Updates that meet at one index take effect in a fixed order, so the result is always the
// same.
#pragma once

#include "plugins/cuda/kernels/ops.cuh"

namespace tenon::cuda {

template <class Indices, class Updates, class Target, bool accumulate>
struct Scatter {
  using T = typename Target::Type::Value;
  const Arguments& a;
  i64 count = Updates::columns(a);

  TN_INLINE i64 index(i64 row, i64 i) const { return Indices::Type::read(*Indices::at(a, row, i)); }
  TN_INLINE T update(i64 row, i64 i) const { return Updates::Type::read(*Updates::at(a, row, i)); }
  TN_INLINE bool allows(i64 at) const {
    return check_index(a, at, Target::columns(a), write_fault);
  }
  static TN_INLINE void apply(T& target, T value) {
    target = accumulate ? op::add(target, value) : value;
  }
  static TN_INLINE i64 thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

  // A thread for each row.
  TN_INLINE void in_turn() const {
    start_kernel(a);
    const i64 row = thread();
    if (row >= Target::rows(a)) return;
    for (i64 i = 0; i < count; ++i) {
      const i64 at = index(row, i);
      if (allows(at)) apply(*Target::at(a, row, at), update(row, i));
    }
  }

  // A block for each row, which it keeps in shared memory. Updates bid for their index in rounds,
  // and a later round outbids all before it. In a sum the earliest update wins and the others bid
  // again; otherwise the latest does and the others are done.
  template <int threads, int most_columns>
  TN_INLINE void by_bids() const {
    struct Shared {
      T values[most_columns];
      u32 bids[most_columns];
    };
    constexpr int steps = 4, batch = threads * steps;
    Shared& shared = dynamic_shared<Shared>();
    start_kernel(a);
    const i64 row = blockIdx.x;
#pragma unroll 4
    for (int i = threadIdx.x; i < Target::columns(a); i += threads) {
      shared.values[i] = *Target::at(a, row, i);
      shared.bids[i] = 0;
    }
    u32 round = 0;
    for (int start = 0; start < count; start += batch) {
      i64 indices[steps];
      T values[steps];
      int places[steps];  // negative once done
      TN_UNROLL
      for (int i = 0; i < steps; ++i) {
        const i64 own = min(i64(start + i * threads + threadIdx.x), count - 1);
        indices[i] = index(row, own);
        values[i] = update(row, own);
      }
      TN_UNROLL
      for (int i = 0; i < steps; ++i)
        places[i] =
            start + i * threads + threadIdx.x < count && allows(indices[i]) ? indices[i] : -1;
      const auto bid = [&](int i) {
        const u32 own = i * threads + threadIdx.x;
        return round * batch + (accumulate ? batch - 1 - own : own);
      };
      for (bool waits = true; __syncthreads_or(waits);) {
        ++round;
        TN_UNROLL
        for (int i = 0; i < steps; ++i) {
          if (places[i] >= 0) atomicMax(&shared.bids[places[i]], bid(i));
        }
        __syncthreads();
        waits = false;
        TN_UNROLL
        for (int i = 0; i < steps; ++i) {
          if (places[i] >= 0 && shared.bids[places[i]] == bid(i)) {
            apply(shared.values[places[i]], values[i]);
            places[i] = -1;
          }
          waits = waits || (accumulate && places[i] >= 0);
        }
      }
    }
    for (int i = threadIdx.x; i < Target::columns(a); i += threads)
      *Target::at(a, row, i) = shared.values[i];
  }

  // ---- With an Order that sorts each row's indices, so that equal ones are neighbours. Such a
  // run is summed in sections of numbers[1] ranks, which keeps a long one quick. A first launch
  // leaves at scratch + numbers[0] the sum that each section begins with. ----

  TN_INLINE T& section_sum(i64 row, i64 rank) const {
    return reinterpret_cast<T*>(a.scratch +
                                a.numbers[0])[rank / a.numbers[1] * Target::rows(a) + row];
  }

  template <class Order>
  TN_INLINE bool has_index(i64 row, i64 rank, i64 at) const {
    return rank >= 0 && rank < count && index(row, *Order::at(a, row, rank)) == at;
  }

  // Moves `rank` to the end of its run or section.
  template <class Order>
  TN_INLINE T sum_run(i64 row, i64& rank, i64 at) const {
    const i64 end = (rank / a.numbers[1] + 1) * a.numbers[1];
    T sum = update(row, *Order::at(a, row, rank));
    while (++rank < end && has_index<Order>(row, rank, at))
      sum = op::add(sum, update(row, *Order::at(a, row, rank)));
    return sum;
  }

  template <class Order>
  TN_INLINE void sum_sections() const {
    start_kernel(a);
    const i64 row = thread() % Target::rows(a), first = thread() / Target::rows(a) * a.numbers[1];
    if (i64 rank = first; rank < count)
      section_sum(row, first) = sum_run<Order>(row, rank, index(row, *Order::at(a, row, first)));
  }

  // A thread for each update, of which one in each run writes. If `down`, neighbouring threads
  // take neighbouring rows.
  template <class Order, bool down>
  TN_INLINE void in_sorted_order() const {
    start_kernel(a);
    if (thread() >= Target::rows(a) * count) return;
    const i64 row = down ? thread() % Target::rows(a) : thread() / count;
    i64 rank = down ? thread() / Target::rows(a) : thread() % count;
    const i64 source = *Order::at(a, row, rank), at = index(row, source);
    if (has_index<Order>(row, accumulate ? rank - 1 : rank + 1, at) || !allows(at)) return;
    T value = accumulate ? sum_run<Order>(row, rank, at) : update(row, source);
    for (; accumulate && has_index<Order>(row, rank, at); rank += a.numbers[1])
      value = op::add(value, section_sum(row, rank));
    apply(*Target::at(a, row, at), value);
  }
};

}  // namespace tenon::cuda
