// A product for many rows, on tensor cores, with the weights unpacked in registers as the A
// operand.
//
// A block's piece of work is `tokens` rows by one unit for each warp, a slab of depth at a time.
// Blocks take whole pieces in turn while there are enough for all, and share out the slabs of the
// rest evenly (stream-K). Where several blocks share a piece, the last to finish adds up their
// sums.
//
// With few rows that trip through memory takes as long as the product. Then pieces are narrow
// enough to go round, and a block has several teams of warps, which share out each piece's slabs.
#pragma once

#include "plugins/cuda/kernels/matmul/weights.cuh"
#include "plugins/cuda/kernels/program.cuh"
#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

// How a section's slabs fall to its blocks and their teams. A team's steps count the slabs that it
// works on. Where there are several teams, all pieces are whole.
template <u32 slabs, u32 teams>
struct Division {
  u32 block, blocks;
  u32 whole;   // the pieces that are not shared among blocks
  u32 pieces;  // all of them
  u32 share;   // each block's slabs among the shared pieces
  u32 team;

  TN_INLINE u32 first_slab() const { return teams == 1 ? 0 : team * slabs / teams; }
  TN_INLINE u32 end_slab() const { return teams == 1 ? slabs : (team + 1) * slabs / teams; }
  TN_INLINE u32 piece_steps() const {
    return slabs % teams == 0 ? slabs / teams : end_slab() - first_slab();
  }
  TN_INLINE u32 whole_steps() const {
    return ceil_div(whole - min(whole, block), blocks) * piece_steps();
  }

  TN_INLINE u32 steps() const {
    const u32 shared = teams == 1 ? (pieces - whole) * slabs : 0;
    return whole_steps() + min(share, shared - min(shared, block * share));
  }

  // piece * slabs + slab
  TN_INLINE u32 place(u32 step, u32 first_shared) const {
    if (teams == 1 && step >= first_shared)
      return whole * slabs + block * share + step - first_shared;
    return (block + step / piece_steps() * blocks) * slabs + first_slab() + step % piece_steps();
  }
};

// C has tokens, streams, teams, warps (of a team), stages, slabs, batch, doubled, bulk and
// warpgroups. numbers[0] and numbers[1] are as for stage_rows(), and numbers[2] is where in scratch
// the shared sums go.
template <class C, class S>
struct TileProduct {
  using W = typename S::Weights;
  using U = Units<S, C::streams>;
  using Epilogue = typename S::Epilogue;
  static constexpr int streams = C::streams, tokens = C::tokens, stages = C::stages;
  static constexpr int teams = C::teams, quads = streams * tokens / 8;
  // With few tokens there is room to take a chunk of two slabs as one, which halves the upkeep.
  static constexpr int doubled = C::doubled ? 2 : 1;
  static constexpr u32 slabs = C::slabs / doubled;
  static constexpr int weight_bytes = C::doubled ? W::chunk_bytes : W::slab_bytes;
  static constexpr int row_bytes = doubled * tokens * slab_columns * 2;

  static constexpr int pitch = streams * tile_rows + 4;

  struct Shared {
    char rows[teams][stages][row_bytes];
    char weights[teams][stages][C::warps][streams][weight_bytes];
    float results[C::warps][16][pitch];
    float4 parts[(teams - 1) * C::warps * quads * 32 + 1];
    u64 full[teams * stages], empty[teams * stages];
  };

  const Arguments& a;
  Division<slabs, teams> division;
  u32 first_block;  // of this section, in the grid
  Shared& shared = dynamic_shared<Shared>();
  const int team = division.team, warp = warp_id() - team * C::warps;
  const u32 rows = Epilogue::rows(a);
  const u32 row_tiles = ceil_div<u32>(rows, tokens);
  const u32 first_shared = division.whole_steps();
  const u32 steps = division.steps();
  float sums[streams][tokens / 2];

  TN_INLINE Barrier full(int stage) const {
    return {shared_address(&shared.full[team * stages + stage])};
  }
  TN_INLINE Barrier empty(int stage) const {
    return {shared_address(&shared.empty[team * stages + stage])};
  }
  TN_INLINE u32 unit_of(u32 piece) const { return piece / row_tiles * C::warps + warp; }

  TN_INLINE float* quad(int i) { return &sums[i / (tokens / 8)][i % (tokens / 8) * 4]; }

  TN_INLINE void add_quad(int i, const float4& part) {
    float* own = quad(i);
    own[0] += part.x, own[1] += part.y, own[2] += part.z, own[3] += part.w;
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

  // The copy engine takes the rows that exist, in halves of a slab, which fall to the warps in
  // turn.
  static constexpr int halves = 2 * doubled, half_bytes = row_bytes / halves;

  TN_INLINE u32 present_bytes() const { return min(rows - cursor.row_tile * tokens, tokens) * 128; }

  TN_INLINE void fetch_weights() {
    const auto engine = [&] {
      if constexpr (C::bulk) {
        const u32 own_halves = (halves - 1 - warp + C::warps) / C::warps;
        full(cursor.stage).arrive_expecting(streams * weight_bytes + own_halves * present_bytes());
        return BulkCopies<(tokens < 64)>{full(cursor.stage)};
      } else {
        return LaneCopies{};
      }
    }();
    TN_UNROLL
    for (int s = 0; s < streams; ++s) {
      const char* matrix = S::matrix(a, s % S::weight_count, 0);
      char* to = shared.weights[team][cursor.stage][warp][s];
      if constexpr (C::doubled) {
        W::fetch_chunk(engine, to, matrix, cursor.tiles[s], cursor.slab);
      } else {
        W::fetch_slab(engine, to, matrix, cursor.tiles[s], cursor.slab);
      }
    }
  }

  TN_INLINE void fetch_rows() {
    char* to = shared.rows[team][cursor.stage];
    const char* from =
        a.scratch + a.numbers[0] + i64(cursor.row_tile * slabs + cursor.slab) * row_bytes;
    if constexpr (C::bulk) {
      TN_UNROLL
      for (int first = 0; first < halves; first += C::warps) {
        const int at = (first + warp) * half_bytes;
        if (at < row_bytes)
          BulkCopies<false>{full(cursor.stage)}.copy(to + at, from + at, present_bytes());
      }
    } else {
      constexpr int share = row_bytes / C::warps;
      LaneCopies{}.copy<share>(to + warp * share, from + warp * share);
    }
  }

  TN_INLINE void fetch(bool weights, bool activations) {
    if (weights && cursor.step < steps) fetch_weights();
    if (activations && cursor.step < steps) fetch_rows();
    if (activations && !C::bulk) LaneCopies::end_batch();
    cursor.stage = cursor.stage + 1 == stages ? 0 : cursor.stage + 1;
    ++cursor.step;

    if (++cursor.slab == division.end_slab()) locate();
  }

  // Weights are fetched while the kernels before still run. With few rows, more than one stage of
  // them would cost the staging kernel, whose loads queue behind, more time than it saves.
  TN_INLINE void fill_stages() {
    constexpr int filled = C::bulk ? stages : stages - 1;
    constexpr int early = !S::is_settled ? 0 : teams > 1 ? 1 : filled;
    TN_ROLLED
    for (int ready = 0; ready < 2; ++ready) {
      if (ready == 1) wait_for_inputs(a);
      cursor = {};
      locate();
      TN_ROLLED
      for (int step = 0; step < (ready == 1 ? filled : early); ++step)
        fetch(ready == 0 || step >= early, ready == 1);
    }
  }

  using Fragments = typename W::Fragments[streams];

  TN_INLINE void load_fragments(Fragments& fragments, int stage, u32 slab) const {
    TN_UNROLL
    for (int s = 0; s < streams; ++s)
      fragments[s].load(shared.weights[team][stage][warp][s], slab, C::doubled);
  }

  // Once every warp is done with the step before this one, its stage takes a later step.
  TN_INLINE void refill(u32 step) {
    if (step == 0 || cursor.step >= steps) return;
    empty((step - 1) % stages).wait((step - 1) / stages);
    fetch(true, true);
  }

  // Each of these two waits for a step's slab, multiplies it, and refills the stage before it.

  // The next batch of fragments is unpacked while the tensor cores work on one. With more in
  // flight, the assembler would make every product wait for the one before.
  TN_INLINE void multiply_in_warpgroups(u32 step, u32 slab) {
    const int stage = step % stages;
    full(stage).wait(step / stages);
    Fragments fragments;
    load_fragments(fragments, stage, slab);
    const u64 b = warpgroup::descriptor(shared.rows[team][stage]);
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
      fetch(true, true);
    }
    const int token = lane_id() / 16 * 8 + lane_id() % 8;
    Fragments fragments;
    TN_UNROLL
    for (int t = 0; t < 8 * doubled; ++t) {
      if (t % 8 == 0) load_fragments(fragments, stage, C::doubled ? t / 8 : slab);
      if (C::bulk && t == (teams > 1 ? 2 : 4 * doubled)) refill(step);
      u32 weights[streams][4];
      TN_UNROLL
      for (int s = 0; s < streams; ++s) fragments[s].get(t % 8, weights[s]);
      const int piece = (t % 4 * 2 + lane_id() / 8 % 2) ^ token % 8;
      TN_UNROLL
      for (int first = 0; first < tokens; first += 16) {
        u32 b[4];
        load_matrices(
            b, shared.rows[team][stage] + (t / 4 * tokens + first + token) * 128 + piece * 16);
        TN_UNROLL
        for (int s = 0; s < streams; ++s) {
          multiply_add(typename W::Operand{}, &sums[s][first / 2], weights[s], b[0], b[1]);
          if (tokens > 16 || rows > 8)
            multiply_add(typename W::Operand{}, &sums[s][first / 2 + 4], weights[s], b[2], b[3]);
        }
      }
    }
    if constexpr (C::bulk) empty(stage).arrive();
  }

  // Where a block leaves this warp's sums of a shared piece. It shares at most its first and last.
  // Sections differ in their streams, so every slot has room for two.
  TN_INLINE float4* part_of(u32 block, u32 piece_start) const {
    const i64 slot = (first_block + block) * 2 + (block * division.share < piece_start ? 1 : 0);
    return reinterpret_cast<float4*>(a.scratch + a.numbers[2]) +
           (slot * C::warps + warp) * (2 * tokens * 4) + lane_id();
  }

  // Whether this warp is the last of those that share the piece; then its sums become the totals.
  // They are added in the blocks' order, whichever is last, so the bits are always the same.
  TN_INLINE bool gather_sums(u32 piece) {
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
    const auto is_wanted = [&](u32 block) {
      return block <= last && !(keeps_own && block == division.block);
    };
    TN_ROLLED
    for (u32 from = first; from <= last; from += together) {
      if (together == 1 && !is_wanted(from)) continue;
      constexpr int batch = quads < 16 ? quads : 16;
      TN_UNROLL
      for (int done = 0; done < quads; done += batch) {
        float4 loaded[together * batch];
        TN_UNROLL
        for (int i = 0; i < together * batch; ++i) {
          const u32 block = from + i / batch;
          loaded[i] = together == 1 || is_wanted(block)
                          ? __ldcg(part_of(block, start) + (done + i % batch) * 32)
                          : float4{};
        }
        TN_UNROLL
        for (int i = 0; i < together * batch; ++i) add_quad(done + i % batch, loaded[i]);
      }
    }
    return true;
  }

  // The first team's sums become the totals.
  TN_INLINE void gather_teams() {
    const auto part = [&](int from, int i) -> float4& {
      return shared.parts[(((from - 1) * C::warps + warp) * quads + i) * 32 + lane_id()];
    };
    TN_UNROLL
    for (int i = 0; i < quads && team > 0; ++i)
      part(team, i) = {quad(i)[0], quad(i)[1], quad(i)[2], quad(i)[3]};
    wait_for_warps<teams * C::warps>();
    TN_UNROLL
    for (int i = quads; i < teams * quads && team == 0; ++i)
      add_quad(i % quads, part(i / quads, i % quads));
    wait_for_warps<teams * C::warps>();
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
      operands.scales[half] = row < end_row ? scales[row] : 1;
      TN_UNROLL
      for (int s = 0; s < U::result_streams; ++s) {
        operands.spans[half][s].fetch(a, row, column_of(unit, s), row < end_row ? S::columns : 0);
      }
    }
  }

  // The sums are by column. They pass through shared memory, 16 rows at a time, to come out by row.
  TN_INLINE void finish(u32 piece) {
    const u32 unit = unit_of(piece);
    auto& results = shared.results[warp];
    const int g = lane_id() / 4, c = lane_id() % 4;
    const u32 first_row = piece % row_tiles * tokens;
    const u32 end_row = team == 0 && unit < U::count ? min(rows, first_row + tokens) : 0;
    // Where registers allow, the loads run one round ahead.
    constexpr bool ahead = (tokens > 16 || teams > 1) && sizeof(Operands) + sizeof(sums) <= 600;
    Operands next;
    if constexpr (ahead) fetch_operands(next, unit, first_row, end_row);
    if constexpr (teams > 1) gather_teams();
    TN_ROLLED
    for (u32 at = 0; first_row + at < end_row; at += 16) {
      if constexpr (!ahead) fetch_operands(next, unit, first_row + at, end_row);
      const Operands operands = next;
      if constexpr (ahead && tokens > 16) fetch_operands(next, unit, first_row + at + 16, end_row);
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
      if (warp_id() >= teams * C::warps) return;
      if (warp == 0 && lane_id() < stages) {
        full(lane_id()).set_up(C::warps);
        empty(lane_id()).set_up(C::warps);
      }
      wait_for_warps<teams * C::warps>();
    }
    fill_stages();

    for (u32 step = 0; step < steps;) {
      const u32 place = division.place(step, first_shared);
      const u32 count = min(division.end_slab() - place % slabs, steps - step);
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
      if (teams > 1 && step == steps) prefetch_upcoming(a, teams * C::warps);
      if constexpr (teams == 1) {
        if (count < slabs && !gather_sums(place / slabs)) continue;
      }
      finish(place / slabs);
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
  TileProduct<C, S>{a,
                    {blockIdx.x - first_block, u32(blocks), u32(pieces), u32(pieces >> 32),
                     u32(blocks >> 32), C::teams == 1 ? 0 : u32(warp_id()) / C::warps},
                    first_block}
      .run();
  return true;
}

}  // namespace tenon::cuda
