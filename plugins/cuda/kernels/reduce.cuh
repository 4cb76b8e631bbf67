// Programs with reductions.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// The last pass. If all that is stored is one value a row, the row's first span is enough.
template <class P, class Work>
TN_INLINE void store_row(Work& work) {
  if constexpr (!P::stores_points) work.end = min(work.end, typename P::Index(P::width));
  work.template run<P::passes>();
}

// A team for each row.
template <class P, class Members, int kept_steps>
TN_INLINE void reduce_rows(const Arguments& a) {
  using Index = typename P::Index;
  start_kernel(a);
  const Index row = Index(blockIdx.x) * Members::per_block + Members::index();
  Row<P, Members, P::width, kept_steps> work(a, row, 0, row < P::rows(a) ? P::columns(a) : 0);
  work.fetch_settled();
  work.fetch_rest();
  work.reduce();
  store_row<P>(work);
}

template <class P, class Members, int pass, int until, class Work>
TN_INLINE void gather_totals(Work& work, const typename P::Totals* parts, i64 pass_stride,
                             int count) {
  if constexpr (pass < until) {
    work.template reset<pass>();
    for (int i = Members::member(); i < count; i += Members::size) {
      P::template each_total<pass>(
          work.totals, parts[pass * pass_stride + i],
          [](auto& total, auto part, auto how) { total = how.combine(total, part); });
    }
    work.template share<pass>();
    gather_totals<P, Members, pass + 1, until>(work, parts, pass_stride, count);
  }
}

// For rows too long or too few for that: a launch for each pass, in which a team takes one of a
// row's numbers[0] pieces of numbers[1] columns. The totals wait in scratch[pass][row][piece].
template <class P, class Members, int pass>
TN_INLINE void reduce_pieces(const Arguments& a) {
  using Index = typename P::Index;
  start_kernel(a);
  const int pieces = a.numbers[0];
  const int piece = pass < P::passes || P::stores_points ? blockIdx.x % pieces : 0;
  const Index block = pass < P::passes || P::stores_points ? blockIdx.x / pieces : blockIdx.x;
  const Index row = block * Members::per_block + Members::index();
  const bool present = row < P::rows(a);
  const Index begin = piece * Index(a.numbers[1]);
  const Index end = present ? min(P::columns(a), begin + Index(a.numbers[1])) : 0;
  auto* parts = reinterpret_cast<typename P::Totals*>(a.scratch) + i64(row) * pieces;
  const i64 pass_stride = i64(P::rows(a)) * pieces;

  Row<P, Members, P::width, 0> work(a, row, begin, end);
  gather_totals<P, Members, 0, pass>(work, parts, pass_stride, present ? pieces : 0);
  if constexpr (pass == P::passes) {
    store_row<P>(work);
  } else {
    work.template run<pass>();
    if (present && Members::member() == 0) {
      P::template each_total<pass>(parts[pass * pass_stride + piece], work.totals,
                                   [](auto& part, auto total, auto) { part = total; });
    }
  }
}

}  // namespace tenon::cuda
