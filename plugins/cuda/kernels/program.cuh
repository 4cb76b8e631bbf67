// Runs the generated form of an sdk::Program. Such a struct P has
//
//   Index, rows(a), columns(a)   its extent
//   width, down                  how many neighbouring columns one call covers or, if down, rows
//   Loaded                       what it loads, through fetch_settled() and fetch()
//   passes, Totals               its rounds of reductions, whose results each_total<pass>() visits
//   reductions                   how many there are in all rounds
//   run<pass>()                  adds a point to that pass's totals; pass `passes` stores it
#pragma once

#include "plugins/cuda/kernels/ops.cuh"

namespace tenon::cuda {

// What a matmul hands to its epilogue, or gets from its activation, for some columns.
struct Exchange {
  const float* first = nullptr;   // the products with the first weight
  const float* second = nullptr;  // those with the second weight, or the paired ones
  float* values = nullptr;
};

// n neighbouring columns of one row. Those from `end` on are left out, and their values are 0. For
// a program that runs down, it is `width` rows of one column.
template <class P, int n>
struct Span {
  using Index = typename P::Index;
  static constexpr int width = P::width;
  static_assert(P::down ? n == width : n % width == 0);
  typename P::Loaded loaded[n / width];

  TN_INLINE void fetch_settled(const Arguments& a, Index row, Index column, Index end) {
    TN_UNROLL
    for (int i = 0; i < n; i += width) {
      if (column + i < end) P::fetch_settled(a, row, column + i, loaded[i / width]);
    }
  }

  TN_INLINE void fetch_rest(const Arguments& a, Index row, Index column, Index end) {
    TN_UNROLL
    for (int i = 0; i < n; i += width) {
      if (column + i < end) P::fetch(a, row, column + i, loaded[i / width]);
    }
  }

  TN_INLINE void fetch(const Arguments& a, Index row, Index column, Index end) {
    fetch_settled(a, row, column, end);
    fetch_rest(a, row, column, end);
  }

  template <int pass>
  TN_INLINE void run(const Arguments& a, Index row, Index column, Index end,
                     typename P::Totals& totals, Exchange x = {}) const {
    TN_UNROLL
    for (int i = 0; i < n; i += width) {
      if (column + i < end) {
        P::template run<pass>(a, row, column + i, loaded[i / width], totals, x, i);
      } else if constexpr (P::yields_values && pass == P::passes) {
        TN_UNROLL
        for (int v = 0; v < width; ++v) x.values[i + v] = 0;
      }
    }
  }

  TN_INLINE void finish(const Arguments& a, Index row, Index column, Index end,
                        Exchange x = {}) const {
    typename P::Totals none;
    run<0>(a, row, column, end, none, x);
  }
};

// Where span number `index` of a tile begins, if neighbouring spans are to touch.
template <class P, int rows, int columns>
struct PlaceInTile {
  static constexpr int line = (P::down ? rows : columns) / P::width;
  int row, column;

  TN_INLINE explicit PlaceInTile(u32 index)
      : row(P::down ? index % line * P::width : index / line),
        column(P::down ? index / line : index % line * P::width) {}
};

// The threads of a block that share a row. They are neighbours or, `across` rows, far apart, so
// that neighbours read neighbouring rows.
template <int members, int threads, bool across = false>
struct Team {
  static constexpr int size = members;
  static constexpr int per_block = threads / members;

  static TN_INLINE int member() { return (across ? threadIdx.x / per_block : threadIdx.x) % size; }
  static TN_INLINE int index() { return across ? threadIdx.x % per_block : threadIdx.x / size; }

  // Every thread of the block calls this, and each gets the result of its own team.
  template <class Op, class T>
  static TN_INLINE T combine(T value) {
    if constexpr (across && size > 1) {
      __shared__ T parts[size][per_block];
      parts[member()][index()] = value;
      __syncthreads();
      value = parts[0][index()];
      for (int i = 1; i < size; ++i) value = Op::combine(value, parts[i][index()]);
      __syncthreads();
    } else {
      value = among_lanes<Op, (size < 32 ? size : 32)>(value);
      if constexpr (size > 32) {
        constexpr int warps = size / 32;
        __shared__ T parts[per_block][warps];
        if (lane_id() == 0) parts[index()][member() / 32] = value;
        __syncthreads();
        Op::reset(value);
        if (lane_id() < warps) value = parts[index()][lane_id()];
        __syncthreads();
        value = among_lanes<Op, 32>(value);
      }
    }
    return value;
  }

  template <class Op, int lanes, class T>
  static TN_INLINE T among_lanes(T value) {
    TN_UNROLL
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      value = Op::combine(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    return value;
  }
};

// A team's work on the columns [begin, end) of a row, n at a time for each member. If `kept_steps`
// such steps cover them, what is loaded stays in registers; with 0, each pass loads it again.
template <class P, class Members, int n, int kept_steps, int streamed_steps = (n < 4 ? 8 : 16 / n)>
struct Row {
  using Index = typename P::Index;
  static constexpr int span_columns = P::down ? 1 : n;
  static constexpr int stride = Members::size * span_columns;
  static constexpr int steps = kept_steps > 0 ? kept_steps : streamed_steps;

  const Arguments& a;
  Index row, begin, end;
  Members members;
  typename P::Totals totals;
  Span<P, n> spans[steps];

  TN_INLINE Row(const Arguments& arguments, Index which, Index from, Index to, Members team = {})
      : a(arguments), row(which), begin(from), end(to), members(team) {}

  TN_INLINE Index column_of(Index start, int step) const {
    return start + step * stride + Members::member() * span_columns;
  }

  TN_INLINE void fetch_settled() {
    TN_UNROLL
    for (int i = 0; i < kept_steps; ++i) spans[i].fetch_settled(a, row, column_of(begin, i), end);
  }

  TN_INLINE void fetch_rest() {
    TN_UNROLL
    for (int i = 0; i < kept_steps; ++i) spans[i].fetch_rest(a, row, column_of(begin, i), end);
  }

  // Calls visit(span, column) on all members together, at least as far as column `until`.
  template <class Visit>
  TN_INLINE void each(Index until, Visit visit) {
    if constexpr (kept_steps > 0) {
      TN_UNROLL
      for (int i = 0; i < steps; ++i) visit(spans[i], column_of(begin, i));
    } else {
      for (Index start = begin; start < until; start += steps * stride) {
        TN_UNROLL
        for (int i = 0; i < steps; ++i) spans[i].fetch(a, row, column_of(start, i), end);
        TN_UNROLL
        for (int i = 0; i < steps; ++i) visit(spans[i], column_of(start, i));
      }
    }
  }

  template <int pass>
  TN_INLINE void reset() {
    P::template each_total<pass>(totals, totals,
                                 [](auto& total, auto, auto how) { how.reset(total); });
  }

  template <int pass>
  TN_INLINE void share() {
    P::template each_total<pass>(totals, totals, [&](auto& total, auto, auto how) {
      total = members.template combine<decltype(how)>(total);
    });
  }

  template <int pass>
  TN_INLINE void run() {
    if constexpr (pass < P::passes) reset<pass>();
    each(end, [&](const Span<P, n>& span, Index column) {
      span.template run<pass>(a, row, column, end, totals);
    });
    if constexpr (pass < P::passes) share<pass>();
  }

  template <int pass = 0>
  TN_INLINE void reduce() {
    if constexpr (pass < P::passes) {
      run<pass>();
      reduce<pass + 1>();
    }
  }

  // After reduce(): calls take(column, values) with an activation's values, zeros past its end.
  template <class Take>
  TN_INLINE void values(Index until, Take take) {
    each(until, [&](const Span<P, n>& span, Index column) {
      float result[n];
      span.template run<P::passes>(a, row, column, end, totals, {nullptr, nullptr, result});
      take(column, result);
    });
  }
};

}  // namespace tenon::cuda
