// A product for up to 16 rows of activations at a time, in one launch.
//
// A block owns whole units of one section, and its warps share out their chunks. Each warp streams
// its chunks through a ring in shared memory, which it fills before the activations exist: so
// memory stays busy from one kernel to the next. Every block computes the activations for itself.
//
// With several rows that would take as long as the product. Then a cluster of blocks owns the
// units, and each takes a slice of the depth. Row t's sums go to rank t % ranks, which finishes
// them.
#pragma once

#include "plugins/cuda/kernels/cluster.cuh"
#include "plugins/cuda/kernels/matmul/held_row.cuh"
#include "plugins/cuda/kernels/matmul/held_rows.cuh"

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

// `A` is the activation program. C has Rows, tokens, ranks, streams, units, warps, stages,
// kept_steps, streamed_steps and bulk. Each of the section's clusters has `units` units and the
// `tokens` rows from `first_row` on. Rows<W, columns, tokens> is a form of held_row.cuh or
// held_rows.cuh, and has
//
//   take<Members>(row, token)    stores the values of a Row, which begins at the first column
//   multiply(copy, chunk, sums)  adds a warp's products with a chunk of one tile to its Sums
//   hand_over(sums, put)         calls put(token, first, second) in one lane (g, c) for each token,
//                                with the sums of the tile's rows g and g + 8
template <class A, class S, class C>
struct FewRows {
  using W = typename S::Weights;
  using U = Units<S, C::streams>;
  static constexpr int tokens = C::tokens, ranks = C::ranks, streams = C::streams;
  static constexpr int warps = C::warps, stages = C::stages, threads = warps * 32;
  static constexpr int own_tokens = tokens / ranks;
  static constexpr u32 chunks = ceil_div(W::chunks, ranks), columns = chunks * W::chunk_columns;
  static constexpr u32 share = ceil_div<u32>(C::units * streams * chunks, warps);
  using Rows = typename C::template Rows<W, columns, tokens>;
  using Local = Team<threads / tokens, threads>;
  using Members = Either<ranks == 1, Local, ClusterTeam<Local, ranks>>;
  using Activations = Row<A, Members, 8, C::kept_steps, C::streamed_steps>;

  struct Shared {
    char rings[warps][stages * W::chunk_bytes];
    Rows rows;
    // By tile + warp, which no two share. The last two are a tile's rows g and g + 8.
    alignas(8) float parts[ranks][C::units * streams + warps][own_tokens][8][2];
    u64 ring_barriers[warps][stages], parts_barrier;
    typename ClusterTeam<Local, ranks>::Meeting meetings[A::reductions + 1];
  };

  const Arguments& a;
  const u32 block, first_row;
  Shared& shared = dynamic_shared<Shared>();
  const u32 rank = block % ranks;
  const int warp = warp_id();
  const int first_unit = block / ranks * C::units;
  const int tiles = min(C::units, U::count - first_unit) * streams;
  // This warp's steps, each of which is tile * chunks + chunk.
  const u32 begin = warp * share, end = min(begin + share, u32(tiles) * chunks);
  const WarpRing<W, stages, C::bulk> ring{shared.rings[warp],
                                          shared_address(shared.ring_barriers[warp])};
  const Barrier parts_barrier{shared_address(&shared.parts_barrier)};
  const char* matrices[2];

  TN_INLINE bool has_token(u32 token) const {
    return tokens == 1 || first_row + token < A::rows(a);
  }

  // Where the slices reach past the depth, the ring still turns, with chunks that go unused.
  TN_INLINE void fill(int stage, u32 step) const {
    const u32 tile = step / chunks, chunk = rank * chunks + step % chunks;
    ring.fill(stage, step < end, tile % streams == 0 ? matrices[0] : matrices[1],
              U::tile(first_unit + tile / streams, tile % streams),
              W::chunks % ranks == 0 ? chunk : min(chunk, W::chunks - 1));
  }

  TN_INLINE Activations activations_of(int token) const {
    Members members;
    if constexpr (ranks > 1) members.next = shared.meetings, members.rank = rank;
    // Missing rows repeat the last one. That, and an end that it knows, spare the compiler guards.
    const u32 row = tokens == 1 ? first_row : min(first_row + token, u32(A::rows(a)) - 1);
    constexpr bool stops_itself = C::kept_steps * Activations::stride == columns;
    const u32 last = stops_itself ? A::columns(a) : min((rank + 1) * columns, u32(A::columns(a)));
    return {a, row, rank * columns, last, members};
  }

  TN_INLINE void put_part(u32 slot, u32 token, float first, float second) const {
    auto* to = reinterpret_cast<float2*>(shared.parts[rank][slot][token / ranks][lane_id() / 4]);
    const float2 both{first, second};
    if constexpr (ranks == 1) {
      *to = both;
    } else {
      cluster::send(token % ranks, to, both, parts_barrier);
    }
  }

  // Returns when all parts of this block's products are there.
  TN_INLINE void multiply() const {
    typename Rows::Sums sums = {};
    int stage = 0, round = 0;
    TN_ROLLED
    for (u32 step = begin; step < end; ++step) {
      const int chunk = step % chunks;
      const char* copy = ring.wait(stage, round);
      if (W::chunks % ranks == 0 || rank * chunks + chunk < W::chunks)
        shared.rows.multiply(copy, chunk, sums);
      __syncwarp();
      fill(stage, step + stages);
      if (++stage == stages) stage = 0, ++round;
      if (chunk + 1 < chunks && step + 1 < end) continue;
      shared.rows.hand_over(sums, [&](u32 token, float first, float second) {
        put_part(step / chunks + warp, token, first, second);
      });
      TN_UNROLL
      for (auto& some : sums) {
        TN_UNROLL
        for (float& sum : some) sum = 0;
      }
    }
    if constexpr (share > stages) prefetch_upcoming(a, warps);
    if constexpr (ranks == 1) return __syncthreads();
    // Every rank has the same steps, so as many bytes come in as go out.
    const u32 slots = begin < end ? (end - 1) / chunks - begin / chunks + 1 : 0;
    parts_barrier.arrive_expecting(slots * tokens * tile_rows * 4);
    parts_barrier.wait(0);
  }

  // Each thread finishes one product in each round.
  static constexpr int unit_products = U::result_streams * tile_rows;
  static constexpr int rounds = ceil_div(C::units * own_tokens * unit_products, threads);
  struct Product {
    int unit, own_token, own, row, column, end;
  };

  TN_INLINE Product product_in(int round) const {
    const u32 index = round * threads + threadIdx.x;
    const int own = index % unit_products, own_token = index / unit_products % own_tokens;
    const int unit = index / unit_products / own_tokens, token = own_token * ranks + rank;
    return {unit,
            own_token,
            own,
            int(first_row + token),
            U::tile(first_unit + unit, own / tile_rows) * tile_rows + own % tile_rows,
            unit * streams < tiles && has_token(token) ? S::columns : 0};
  }

  // Number `which` of the streams * 16 sums of the product's unit and token.
  TN_INLINE float total(const Product& p, int which) const {
    const u32 tile = p.unit * streams + which / tile_rows;
    const u32 first = tile * chunks / share, last = ((tile + 1) * chunks - 1) / share;
    float sum = 0;
    TN_UNROLL
    for (u32 i = 0; i <= ceil_div(chunks - 1, share); ++i) {
      TN_UNROLL
      for (int from = 0; from < ranks; ++from) {
        if (first + i <= last)
          sum += shared.parts[from][tile + first + i][p.own_token][which % 8][which / 8 % 2];
      }
    }
    return sum;
  }

  TN_INLINE void run() {
    let_next_kernel_start();
    if constexpr (ranks > 1) {
      if (threadIdx.x == 0) parts_barrier.set_up(warps);
      if (int(threadIdx.x) < A::reductions) shared.meetings[threadIdx.x].set_up();
      cluster::announce();
    }
    if constexpr (!S::is_settled) wait_for_inputs(a);
    matrices[0] = S::matrix(a, 0, first_row);
    matrices[1] = S::matrix(a, S::weight_count - 1, first_row);
    ring.set_up();
    const int token = tokens == 1 ? 0 : Local::index();
    Activations activations = activations_of(token);
    activations.fetch_settled();
    Span<typename S::Epilogue, 1> epilogue;
    Product p = product_in(0);
    epilogue.fetch_settled(a, p.row, p.column, p.end);
    // The activations queue behind whatever weights are on their way, so the ring fills in steps.
    // One row by dense weights is so little work that it can afford to wait.
    constexpr bool eager = tokens == 1 && !W::is_packed;
    fill(0, begin);
    if constexpr (eager) fill(1, begin + 1);
    if constexpr (ranks > 1) cluster::wait_for_all();

    if constexpr (S::is_settled) wait_for_inputs(a);
    activations.fetch_rest();
    epilogue.fetch_rest(a, p.row, p.column, p.end);
    if constexpr (!eager) fill(1, begin + 1);
    activations.reduce();
    shared.rows.template take<Local>(activations, token);
    __syncthreads();
    TN_UNROLL
    for (int stage = 2; stage < stages; ++stage) fill(stage, begin + stage);

    // As soon as a warp has no loads of its own left, it helps the next product.
    if constexpr (share <= stages) prefetch_upcoming(a, warps);
    multiply();

    TN_ROLLED
    for (int next = 1;; ++next) {
      if (p.column < p.end) {
        const float first = total(p, p.own), second = total(p, U::second(p.own));
        epilogue.finish(a, p.row, p.column, p.end, {&first, &second});
      }
      if (next == rounds) return;
      p = product_in(next);
      epilogue.fetch(a, p.row, p.column, p.end);
    }
  }
};

}  // namespace tenon::cuda
