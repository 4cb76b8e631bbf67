// Programs with reductions.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// The last pass. If all that is stored is one value a row, the row's first span is enough.
template <class P, class Work>
TN_INLINE void store_row(Work& work) {
  if constexpr (!P::stores_points) work.end = min(work.end, typename P::Index(Work::span_columns));
  work.template run<P::passes>();
}

// The first of the rows that this thread's team takes.
template <class P, class Members>
TN_INLINE typename P::Index row_of_team(typename P::Index block) {
  return (block * Members::per_block + Members::index()) * (P::down ? P::width : 1);
}

// A team for each row.
template <class P, class Members, int kept_steps>
TN_INLINE void reduce_rows(const Arguments& a) {
  start_kernel(a);
  const auto row = row_of_team<P, Members>(blockIdx.x);
  // The first test is known when compiling, and then spares each load a test of its own.
  constexpr int block_rows = Members::per_block * (P::down ? P::width : 1);
  const bool present = P::rows(a) % block_rows == 0 || row < P::rows(a);
  if (Members::size == 1 && !present) return;
  Row<P, Members, P::width, kept_steps> work(a, row, 0, present ? P::columns(a) : 0);
  work.fetch_settled();
  work.fetch_rest();
  work.reduce();
  store_row<P>(work);
}

// For rows too long or too few for that, and programs of one pass that store one value a row. A
// team takes one of a row's numbers[0] pieces of numbers[1] columns, and leaves its totals at
// scratch + numbers[2] for the block that ends last.
template <class P, class Members>
TN_INLINE void reduce_pieces(const Arguments& a) {
  using Index = typename P::Index;
  start_kernel(a);
  const u32 pieces = a.numbers[0], blocks = gridDim.x / pieces;
  const u32 piece = blockIdx.x / blocks, block = blockIdx.x % blocks;
  const Index row = row_of_team<P, Members>(block);
  const Index columns = row < P::rows(a) ? P::columns(a) : 0;
  const Index begin = piece * Index(a.numbers[1]);
  auto* parts = reinterpret_cast<typename P::Totals*>(a.scratch + a.numbers[2]) +
                i64(block) * pieces * Members::per_block + Members::index();

  Row<P, Members, P::width, 0> work(a, row, begin, min(columns, begin + Index(a.numbers[1])));
  work.template run<0>();
  if (Members::member() == 0) parts[piece * Members::per_block] = work.totals;
  if (!is_last_block(a, block, pieces)) return;

  work.template reset<0>();
#pragma unroll 4
  for (u32 i = Members::member(); i < pieces; i += Members::size) {
    P::template each_total<0>(
        work.totals, parts[i * Members::per_block],
        [](auto& total, auto part, auto how) { total = how.combine(total, part); });
  }
  work.template share<0>();
  work.begin = 0;
  work.end = columns;
  store_row<P>(work);
}

}  // namespace tenon::cuda
