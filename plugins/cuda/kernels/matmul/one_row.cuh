// A product for one row of activations at a time, which is bound by reading the weights.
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

// `A` is the activation program. `block` counts this section's blocks, each with `block_units`
// units, which must have no more products than the block has threads.
template <class A, class S, int streams, int block_units, int warps, int stages, int kept_steps,
          bool bulk>
TN_INLINE void multiply_one_row(const Arguments& a, int block, u32 row) {
  using W = typename S::Weights;
  using U = Units<S, streams>;
  struct Shared {
    char rings[warps][stages * W::chunk_bytes];
    typename W::Activations activations;
    float parts[block_units * streams + warps][tile_rows];  // by tile + warp, which no two share
    u64 barriers[warps][stages];
  };
  Shared& shared = dynamic_shared<Shared>();
  const int warp = warp_id();
  const int first_unit = block * block_units;
  const int tiles = min(block_units, U::count - first_unit) * streams;
  constexpr u32 share = ceil_div(block_units * streams * W::chunks, warps);
  const u32 begin = warp * share;
  const u32 end = min(begin + share, u32(tiles * W::chunks));

  let_next_kernel_start();
  if constexpr (!S::is_settled) wait_for_inputs(a);
  const char* matrices[2] = {S::matrix(a, 0, row), S::matrix(a, S::weight_count - 1, row)};
  const WarpRing<W, stages, bulk> ring{shared.rings[warp], shared_address(shared.barriers[warp])};
  const auto fill = [&](int stage, u32 step) {
    const u32 own = step / W::chunks;
    ring.fill(stage, step < end, own % streams == 0 ? matrices[0] : matrices[1],
              U::tile(first_unit + own / streams, own % streams), step % W::chunks);
  };
  ring.set_up();
  Row<A, Team<warps * 32, warps * 32>, 8, kept_steps> activations(a, row, 0, A::columns(a));
  activations.fetch_settled();

  // Each thread finishes one product.
  const int unit = threadIdx.x / (U::result_streams * tile_rows);
  const int own = threadIdx.x % (U::result_streams * tile_rows);
  const int column = U::tile(first_unit + unit, own / tile_rows) * tile_rows + own % tile_rows;
  const int columns = unit * streams < tiles ? S::columns : 0;
  Span<typename S::Epilogue, 1> epilogue;
  epilogue.fetch_settled(a, row, column, columns);
  TN_UNROLL
  for (int stage = 0; stage < stages; ++stage) fill(stage, begin + stage);

  if constexpr (S::is_settled) wait_for_inputs(a);
  activations.fetch_rest();
  epilogue.fetch_rest(a, row, column, columns);
  activations.reduce();
  activations.values(W::Activations::padded,
                     [&](int at, const float(&values)[8]) { shared.activations.put(at, values); });
  __syncthreads();

  float sums[2] = {};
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
    for (int half = 0; half < 2; ++half) {
      const float sum = Team<4, 32>::combine<op::Add>(sums[half]);
      if (lane_id() % 4 == 0) shared.parts[step / W::chunks + warp][half * 8 + lane_id() / 4] = sum;
      sums[half] = 0;
    }
  }
  __syncthreads();

  if (column >= columns) return;
  const auto product = [&](int which) {
    const u32 tile = unit * streams + which / tile_rows;
    const u32 first = tile * W::chunks / share;
    const u32 last = ((tile + 1) * W::chunks - 1) / share;
    float sum = 0;
    TN_UNROLL
    for (u32 i = 0; i <= ceil_div<u32>(W::chunks - 1, share); ++i) {
      if (first + i <= last) sum += shared.parts[tile + first + i][which % tile_rows];
    }
    return sum;
  };
  const float first = product(own), second = product(U::second(own));
  epilogue.finish(a, row, column, columns, {&first, &second});
}

}  // namespace tenon::cuda
