// A product for up to four rows of activations at a time, which is bound by reading the weights.
//
// A block owns whole units of one section, and its warps share out their chunks. Each warp streams
// its chunks through a ring in shared memory, which it fills before the activations exist: so
// memory stays busy from one kernel to the next. Every block computes the activations for itself.
#pragma once

#include "plugins/cuda/kernels/matmul/weights.cuh"
#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

template <class W, int stages, bool bulk>
struct WarpRing {
  char* memory;
  u32 barriers;

  TN_INLINE Barrier barrier(int stage) const { return {barriers + 8 * stage}; }

  TN_INLINE void set_up() const {
    if constexpr (bulk) {
      if (lane_id() < stages) barrier(lane_id()).set_up(1);
      __syncwarp();
    }
  }

  // Called once for every chunk in turn, and then with `wanted` false.
  TN_INLINE void fill(int stage, bool wanted, const char* matrix, int tile, int chunk) const {
    char* to = memory + stage * W::chunk_bytes;
    if constexpr (bulk) {
      if (!wanted) return;
      barrier(stage).arrive_expecting(W::chunk_bytes);
      W::fetch_chunk(BulkCopies<true>{barrier(stage)}, to, matrix, tile, chunk);
    } else {
      if (wanted) W::fetch_chunk(LaneCopies{}, to, matrix, tile, chunk);
      LaneCopies::end_batch();
    }
  }

  TN_INLINE const char* wait(int stage, int round) const {
    if constexpr (bulk) {
      barrier(stage).wait(round);
    } else {
      LaneCopies::wait_for_all_but<stages - 1>();
      __syncwarp();
    }
    return memory + stage * W::chunk_bytes;
  }
};

// `A` is the activation program, and C has tokens, streams, block_units, warps, stages, kept_steps
// and bulk. `block` counts this section's blocks, each of which has `block_units` units and the
// `tokens` rows from `first_row` on.
template <class A, class S, class C>
TN_INLINE void multiply_few_rows(const Arguments& a, int block, u32 first_row) {
  using W = typename S::Weights;
  using U = Units<S, C::streams>;
  constexpr int tokens = C::tokens, streams = C::streams, warps = C::warps, stages = C::stages;
  constexpr int threads = warps * 32;
  struct Shared {
    char rings[warps][stages * W::chunk_bytes];
    typename W::Activations activations[tokens];
    // By tile + warp, which no two share.
    float parts[C::block_units * streams + warps][tokens][tile_rows];
    u64 barriers[warps][stages];
  };
  Shared& shared = dynamic_shared<Shared>();
  const int warp = warp_id();
  const int first_unit = block * C::block_units;
  const int tiles = min(C::block_units, U::count - first_unit) * streams;
  constexpr u32 share = ceil_div(C::block_units * streams * W::chunks, warps);
  const u32 begin = warp * share;
  const u32 end = min(begin + share, u32(tiles * W::chunks));
  const auto has_token = [&](u32 token) { return tokens == 1 || first_row + token < A::rows(a); };

  let_next_kernel_start();
  if constexpr (!S::is_settled) wait_for_inputs(a);
  const char* matrices[2] = {S::matrix(a, 0, first_row),
                             S::matrix(a, S::weight_count - 1, first_row)};
  const WarpRing<W, stages, C::bulk> ring{shared.rings[warp],
                                          shared_address(shared.barriers[warp])};
  const auto fill = [&](int stage, u32 step) {
    const u32 own = step / W::chunks;
    ring.fill(stage, step < end, own % streams == 0 ? matrices[0] : matrices[1],
              U::tile(first_unit + own / streams, own % streams), step % W::chunks);
  };
  ring.set_up();
  using Members = Team<threads / tokens, threads>;
  const int own_token = tokens == 1 ? 0 : Members::index();
  Row<A, Members, 8, C::kept_steps, (tokens > 1 && A::passes == 0 ? 7 : 2)> activations(
      a, first_row + own_token, 0, has_token(own_token) ? A::columns(a) : 0);
  activations.fetch_settled();

  // Each thread finishes one product in each round.
  constexpr int unit_products = U::result_streams * tile_rows;
  constexpr int rounds = ceil_div(C::block_units * tokens * unit_products, threads);
  struct Product {
    int unit, token, own, column, end;
  };
  const auto product_in = [&](int round) {
    const u32 index = round * threads + threadIdx.x;
    const int own = index % unit_products, token = index / unit_products % tokens;
    const int unit = index / unit_products / tokens;
    return Product{unit, token, own,
                   U::tile(first_unit + unit, own / tile_rows) * tile_rows + own % tile_rows,
                   unit * streams < tiles && has_token(token) ? S::columns : 0};
  };
  Span<typename S::Epilogue, 1> epilogue;
  Product p = product_in(0);
  epilogue.fetch_settled(a, first_row + p.token, p.column, p.end);
  TN_UNROLL
  for (int stage = 0; stage < stages; ++stage) fill(stage, begin + stage);

  if constexpr (S::is_settled) wait_for_inputs(a);
  activations.fetch_rest();
  epilogue.fetch_rest(a, first_row + p.token, p.column, p.end);
  activations.reduce();
  activations.values(W::Activations::padded, [&](int at, const float(&values)[8]) {
    shared.activations[own_token].put(at, values);
  });
  __syncthreads();

  // Blocks that stream end at different times, and those of the next kernel then fill the gap.
  if constexpr (share <= stages) prefetch_upcoming(a, warps);

  float sums[tokens][2] = {};
  int stage = 0, round = 0;
  TN_ROLLED
  for (u32 step = begin; step < end; ++step) {
    const int chunk = step % W::chunks;
    W::dot(ring.wait(stage, round), shared.activations, chunk, sums);
    __syncwarp();
    fill(stage, step + stages);
    if (++stage == stages) stage = 0, ++round;
    if (chunk + 1 < W::chunks && step + 1 < end) continue;
    TN_UNROLL
    for (int i = 0; i < 2 * tokens; ++i) {
      const float sum = Team<4, 32>::combine<op::Add>(sums[i / 2][i % 2]);
      if (lane_id() % 4 == 0)
        shared.parts[step / W::chunks + warp][i / 2][i % 2 * 8 + lane_id() / 4] = sum;
      sums[i / 2][i % 2] = 0;
    }
  }

  __syncthreads();

  const auto total = [&](int which) {
    const u32 tile = p.unit * streams + which / tile_rows;
    const u32 first = tile * W::chunks / share;
    const u32 last = ((tile + 1) * W::chunks - 1) / share;
    float sum = 0;
    TN_UNROLL
    for (u32 i = 0; i <= ceil_div<u32>(W::chunks - 1, share); ++i) {
      if (first + i <= last) sum += shared.parts[tile + first + i][p.token][which % tile_rows];
    }
    return sum;
  };
  TN_ROLLED
  for (int next = 1;; ++next) {
    if (p.column < p.end) {
      const float first = total(p.own), second = total(U::second(p.own));
      epilogue.finish(a, first_row + p.token, p.column, p.end, {&first, &second});
    }
    if (next == rounds) return;
    p = product_in(next);
    epilogue.fetch(a, first_row + p.token, p.column, p.end);
  }
}

}  // namespace tenon::cuda
