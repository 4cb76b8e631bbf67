// A product for many rows, on tensor cores, with the weights unpacked in registers as the A
// operand.
//
// A block's piece of work is `tokens` rows by one unit for each warp, a slab of depth at a time.
// Blocks take whole pieces in turn while there are enough for all, and share out the slabs of the
// rest evenly (stream-K). Where several blocks share a piece, the last to finish adds up their
// sums.
#pragma once

#include "plugins/cuda/kernels/matmul/weights.cuh"
#include "plugins/cuda/kernels/program.cuh"
#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

// How a section's slabs fall to its blocks. A block's steps count the slabs that it works on.
template <u32 slabs>
struct Division {
  u32 block, blocks;
  u32 whole;   // the pieces that are not shared
  u32 pieces;  // all of them
  u32 share;   // each block's slabs among the shared pieces

  TN_INLINE u32 whole_steps() const { return ceil_div(whole - min(whole, block), blocks) * slabs; }

  TN_INLINE u32 steps() const {
    const u32 shared = (pieces - whole) * slabs;
    return whole_steps() + min(share, shared - min(shared, block * share));
  }

  // piece * slabs + slab
  TN_INLINE u32 place(u32 step, u32 first_shared) const {
    if (step < first_shared) return (block + step / slabs * blocks) * slabs + step % slabs;
    return whole * slabs + block * share + step - first_shared;
  }
};

// C has tokens, streams, warps, stages, slabs, batch, doubled, bulk, warpgroups and scaled.
// numbers[0] and numbers[1] are as for stage_rows(), and numbers[2] is where in scratch the shared
// sums go.
template <class C, class S>
struct TileProduct {
  using W = typename S::Weights;
  using U = Units<S, C::streams>;
  using Epilogue = typename S::Epilogue;
  static constexpr int streams = C::streams, tokens = C::tokens, stages = C::stages;
  // With few tokens there is room to take a chunk of two slabs as one, which halves the upkeep.
  static constexpr int doubled = C::doubled ? 2 : 1;
  static constexpr u32 slabs = C::slabs / doubled;
  static constexpr int weight_bytes = C::doubled ? W::chunk_bytes : W::slab_bytes;
  static constexpr int row_bytes = doubled * tokens * slab_columns * 2;
  static constexpr int warp_row_bytes = row_bytes / C::warps;
  static constexpr int pitch = streams * tile_rows + 4;

  struct Shared {
    char rows[stages][row_bytes];
    char weights[stages][C::warps][streams][weight_bytes];
    float results[C::warps][16][pitch];
    u64 full[stages], empty[stages];
  };

  const Arguments& a;
  Division<slabs> division;
  u32 first_block;  // of this section, in the grid
  Shared& shared = dynamic_shared<Shared>();
  const int warp = warp_id();
  const u32 rows = Epilogue::rows(a);
  const u32 row_tiles = ceil_div<u32>(rows, tokens);
  const u32 first_shared = division.whole_steps();
  const u32 steps = division.steps();
  float sums[streams][tokens / 2];

  TN_INLINE Barrier full(int stage) const { return {shared_address(&shared.full[stage])}; }
  TN_INLINE Barrier empty(int stage) const { return {shared_address(&shared.empty[stage])}; }
  TN_INLINE u32 unit_of(u32 piece) const { return piece / row_tiles * C::warps + warp; }

  template <bool once>
  TN_INLINE auto copies(int stage) const {
    if constexpr (C::bulk) {
      return BulkCopies<once>{full(stage)};
    } else {
      return LaneCopies{};
    }
  }

  // What is fetched next. It moves a step at a time, and divides only where a piece begins.
  struct Cursor {
    u32 step = 0, stage = 0, slab, row_tile;
    int tiles[streams];
  } cursor;

  TN_INLINE void locate() {
    const u32 place = division.place(cursor.step, first_shared);
    cursor.slab = place % slabs;
    cursor.row_tile = place / slabs % row_tiles;
    TN_UNROLL
    for (int s = 0; s < streams; ++s)
      cursor.tiles[s] = min(U::tile(unit_of(place / slabs), s), U::tiles - 1);
  }

  template <bool weights, bool activations>
  TN_INLINE void fetch() {
    const int stage = cursor.stage;
    if (weights && cursor.step < steps) {
      if constexpr (C::bulk) full(stage).arrive_expecting(streams * weight_bytes + warp_row_bytes);
      TN_UNROLL
      for (int s = 0; s < streams; ++s) {
        const auto engine = copies<(tokens < 64)>(stage);
        const char* matrix = S::matrix(a, s % S::weight_count, 0);
        char* to = shared.weights[stage][warp][s];
        if constexpr (C::doubled) {
          W::fetch_chunk(engine, to, matrix, cursor.tiles[s], cursor.slab);
        } else {
          W::fetch_slab(engine, to, matrix, cursor.tiles[s], cursor.slab);
        }
      }
    }
    if (activations && cursor.step < steps) {
      const i64 offset = a.numbers[0] + i64(cursor.row_tile * slabs + cursor.slab) * row_bytes;
      copies<false>(stage).template copy<warp_row_bytes>(
          shared.rows[stage] + warp * warp_row_bytes, a.scratch + offset + warp * warp_row_bytes);
    }
    if constexpr (activations && !C::bulk) LaneCopies::end_batch();
    cursor.stage = stage + 1 == stages ? 0 : stage + 1;
    ++cursor.step;
    if (++cursor.slab == slabs) locate();
  }

  template <bool weights, bool activations>
  TN_INLINE void fill_stages() {
    cursor = {};
    locate();
    TN_ROLLED
    for (int step = 0; step < stages - 1; ++step) fetch<weights, activations>();
  }

  using Fragments = typename W::Fragments[streams];

  TN_INLINE void load_fragments(Fragments& fragments, int stage, u32 slab) const {
    TN_UNROLL
    for (int s = 0; s < streams; ++s)
      fragments[s].load(shared.weights[stage][warp][s], slab, C::doubled);
  }

  // Once every warp is done with the step before this one, its stage takes a later step.
  TN_INLINE void refill(u32 step) {
    if (step > 0) empty((step - 1) % stages).wait((step - 1) / stages);
    fetch<true, true>();
  }

  // Each of these two waits for a step's slab, multiplies it, and refills the stage before it.

  // The next batch of fragments is unpacked while the tensor cores work on one. With more in
  // flight, the assembler would make every product wait for the one before.
  TN_INLINE void multiply_in_warpgroups(u32 step, u32 slab) {
    const int stage = step % stages;
    full(stage).wait(step / stages);
    Fragments fragments;
    load_fragments(fragments, stage, slab);
    const u64 b = warpgroup::descriptor(shared.rows[stage]);
    TN_UNROLL
    for (int first = 0; first < 8; first += C::batch) {
      u32 weights[C::batch * streams][4];
      TN_UNROLL
      for (int i = 0; i < C::batch * streams; ++i) {
        fragments[i % streams].get(first + i / streams, weights[i]);
        warpgroup::pin(weights[i]);
      }
      warpgroup::begin_batch();
      TN_UNROLL
      for (int i = 0; i < C::batch * streams; ++i) {
        const int t = first + i / streams;
        warpgroup::multiply_add(sums[i % streams], weights[i], b + t / 4 * tokens * 8 + t % 4 * 2);
      }
      warpgroup::end_batch();
      warpgroup::wait_for_all_but<1>();
      if (first == 0 && step > 0) empty((step - 1) % stages).arrive();
      if (first == 4) refill(step);
    }
  }

  TN_INLINE void multiply_in_warps(u32 step, u32 slab) {
    const int stage = step % stages;
    if constexpr (C::bulk) {
      full(stage).wait(step / stages);
    } else {
      LaneCopies::wait_for_all_but<stages - 2>();
      __syncthreads();
      fetch<true, true>();
    }
    const int token = lane_id() / 16 * 8 + lane_id() % 8;
    Fragments fragments;
    TN_UNROLL
    for (int t = 0; t < 8 * doubled; ++t) {
      if (t % 8 == 0) load_fragments(fragments, stage, C::doubled ? t / 8 : slab);
      if (C::bulk && t == 4 * doubled) refill(step);
      u32 weights[streams][4];
      TN_UNROLL
      for (int s = 0; s < streams; ++s) fragments[s].get(t % 8, weights[s]);
      const int piece = (t % 4 * 2 + lane_id() / 8 % 2) ^ token % 8;
      TN_UNROLL
      for (int first = 0; first < tokens; first += 16) {
        u32 b[4];
        load_matrices(b, shared.rows[stage] + (t / 4 * tokens + first + token) * 128 + piece * 16);
        TN_UNROLL
        for (int s = 0; s < streams; ++s) {
          multiply_add(typename W::Operand{}, &sums[s][first / 2], weights[s], b[0], b[1]);
          multiply_add(typename W::Operand{}, &sums[s][first / 2 + 4], weights[s], b[2], b[3]);
        }
      }
    }
    if constexpr (C::bulk) empty(stage).arrive();
  }

  // Where a block leaves this warp's sums of a shared piece. It shares at most its first and last.
  TN_INLINE float4* part_of(u32 block, u32 piece_start) const {
    const i64 slot = (first_block + block) * 2 + (block * division.share < piece_start ? 1 : 0);
    return reinterpret_cast<float4*>(a.scratch + a.numbers[2]) +
           (slot * C::warps + warp) * (streams * tokens * 4) + lane_id();
  }

  // Whether this warp is the last of those that share the piece; then its sums become the totals.
  // They are added in the blocks' order, whichever is last, so the bits are always the same.
  TN_INLINE bool gather_sums(u32 piece) {
    constexpr int quads = streams * tokens / 8;
    const auto quad = [&](int i) { return &sums[i / (tokens / 8)][i % (tokens / 8) * 4]; };
    const u32 start = (piece - division.whole) * slabs;
    const u32 first = start / division.share, last = (start + slabs - 1) / division.share;
    u32* arrived = a.tickets + ((first_block + first) * C::warps + warp) * 2;
    u32* written = arrived + 1;

    u32 ticket = 0;
    if (lane_id() == 0) ticket = atomicInc(arrived, last - first);
    const bool is_last = __shfl_sync(all_lanes, ticket, 0) == last - first;
    // Addition commutes, so the first two in the order can start from their own registers.
    const bool keeps_own = is_last && division.block < first + 2;
    if (!keeps_own) {
      float4* part = part_of(division.block, start);
      TN_UNROLL
      for (int i = 0; i < quads; ++i) {
        float* own = quad(i);
        __stcg(part + i * 32, {own[0], own[1], own[2], own[3]});
        own[0] = own[1] = own[2] = own[3] = 0;
      }
    }
    if (!is_last) {
      __syncwarp();
      if (lane_id() == 0)
        asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(written) : "memory");
      return false;
    }
    // The others are running and wait for nothing, so this ends.
    if (lane_id() == 0) {
      for (u32 count = ~0u; count != last - first;) {
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(count) : "l"(written) : "memory");
      }
      *written = 0;
    }
    __syncwarp();

    constexpr int together = quads >= 16 ? 1 : 16 / quads;
    TN_ROLLED
    for (u32 from = first; from <= last; from += together) {
      constexpr int batch = quads < 16 ? quads : 16;
      TN_UNROLL
      for (int done = 0; done < quads; done += batch) {
        float4 loaded[together * batch];
        TN_UNROLL
        for (int i = 0; i < together * batch; ++i) {
          const u32 block = from + i / batch;
          const bool wanted = block <= last && !(keeps_own && block == division.block);
          loaded[i] = wanted ? __ldcg(part_of(block, start) + (done + i % batch) * 32) : float4{};
        }
        TN_UNROLL
        for (int i = 0; i < together * batch; ++i) {
          float* own = quad(done + i % batch);
          own[0] += loaded[i].x, own[1] += loaded[i].y, own[2] += loaded[i].z,
              own[3] += loaded[i].w;
        }
      }
    }
    return true;
  }

  // What the epilogue loads for 16 rows: a lane has four columns of each stream in rows g and g
  // + 8.
  struct Operands {
    Span<Epilogue, 4> spans[2][U::result_streams];
    float scales[2];
  };

  TN_INLINE int column_of(u32 unit, int stream) const {
    return U::tile(unit, stream) * tile_rows + lane_id() % 4 * 4;
  }

  TN_INLINE void fetch_operands(Operands& operands, u32 unit, u32 first_row, u32 end_row) const {
    TN_UNROLL
    for (int half = 0; half < 2; ++half) {
      const u32 row = first_row + half * 8 + lane_id() / 4;
      const float* scales = reinterpret_cast<const float*>(a.scratch + a.numbers[1]);
      operands.scales[half] = C::scaled && row < end_row ? scales[row] : 1;
      TN_UNROLL
      for (int s = 0; s < U::result_streams; ++s) {
        operands.spans[half][s].fetch(a, row, column_of(unit, s), row < end_row ? S::columns : 0);
      }
    }
  }

  // The sums are by column. They pass through shared memory, 16 rows at a time, to come out by row.
  TN_INLINE void finish(u32 piece) {
    const u32 unit = unit_of(piece);
    if (unit >= U::count) return;
    auto& results = shared.results[warp];
    const int g = lane_id() / 4, c = lane_id() % 4;
    const u32 first_row = piece % row_tiles * tokens;
    const u32 end_row = min(rows, first_row + tokens);
    // Where registers allow, the loads run one round ahead.
    constexpr bool ahead = tokens > 16 && sizeof(Operands) + sizeof(sums) <= 600;
    Operands next;
    if constexpr (ahead) fetch_operands(next, unit, first_row, end_row);
    TN_ROLLED
    for (u32 at = 0; first_row + at < end_row; at += 16) {
      if constexpr (!ahead) fetch_operands(next, unit, first_row + at, end_row);
      const Operands operands = next;
      if constexpr (ahead) fetch_operands(next, unit, first_row + at + 16, end_row);
      __syncwarp();
      TN_UNROLL
      for (int which = 0; which < tokens; which += 16) {
        if (which != at) continue;
        TN_UNROLL
        for (int i = 0; i < streams * 8; ++i) {
          const int s = i / 8, token = i / 4 % 2 * 8 + 2 * c + i % 2;
          results[token][s * tile_rows + i / 2 % 2 * 8 + g] = sums[s][which / 2 + i % 8];
        }
      }
      __syncwarp();
      TN_UNROLL
      for (int i = 0; i < 2 * U::result_streams; ++i) {
        const int half = i % 2, s = i / 2;
        const u32 row = first_row + at + half * 8 + g;
        const int own = s * tile_rows + c * 4;
        const auto* line = reinterpret_cast<const Vector<float, 4>*>(results[half * 8 + g]);
        const Vector<float, 4> firsts = line[own / 4], seconds = line[U::second(own) / 4];
        float first[4], second[4];
        TN_UNROLL
        for (int v = 0; v < 4; ++v) {
          first[v] = firsts.items[v] * operands.scales[half];
          second[v] = seconds.items[U::second(v) % 4] * operands.scales[half];
        }
        operands.spans[half][s].finish(a, row, column_of(unit, s), row < end_row ? S::columns : 0,
                                       {first, second});
      }
    }
  }

  TN_INLINE void run() {
    let_next_kernel_start();
    if constexpr (C::bulk) {
      if (threadIdx.x < stages) {
        full(threadIdx.x).set_up(C::warps);
        empty(threadIdx.x).set_up(C::warps);
      }
      __syncthreads();
    }
    if constexpr (!S::is_settled) wait_for_inputs(a);
    fill_stages<true, false>();
    if constexpr (S::is_settled) wait_for_inputs(a);
    fill_stages<false, true>();

    for (u32 step = 0; step < steps;) {
      const u32 place = division.place(step, first_shared);
      const u32 count = min(slabs - place % slabs, steps - step);
      TN_UNROLL
      for (int i = 0; i < streams * tokens / 2; ++i) sums[i % streams][i / streams] = 0;
      pin_sums();
      TN_ROLLED
      for (u32 slab = place % slabs, end = step + count; step < end; ++step, ++slab) {
        if constexpr (C::warpgroups) {
          multiply_in_warpgroups(step, slab);
        } else {
          multiply_in_warps(step, slab);
        }
      }
      if constexpr (C::warpgroups) warpgroup::wait_for_all_but<0>();
      pin_sums();
      if (count == slabs || gather_sums(place / slabs)) finish(place / slabs);
    }
  }

  TN_INLINE void pin_sums() {
    TN_UNROLL
    for (int s = 0; s < streams; ++s) warpgroup::pin(sums[s]);
  }
};

// Section number `index` has the blocks from `first_block` on; numbers[3 + 2 * index] and the next
// hold their count with their share, and the whole pieces with all pieces. Returns whether this
// block is one of them.
template <class C, class S, int index>
TN_INLINE bool multiply_tiles(const Arguments& a, u32& first_block) {
  const u64 blocks = a.numbers[3 + 2 * index], pieces = a.numbers[4 + 2 * index];
  if (blockIdx.x >= first_block + u32(blocks)) {
    first_block += u32(blocks);
    return false;
  }
  TileProduct<C, S>{
      a,
      {blockIdx.x - first_block, u32(blocks), u32(pieces), u32(pieces >> 32), u32(blocks >> 32)},
      first_block}
      .run();
  return true;
}

}  // namespace tenon::cuda
