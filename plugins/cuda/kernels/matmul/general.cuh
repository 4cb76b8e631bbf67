// The product of any two operands that programs can read: with any strides, types and batches, and
// so a convolution's windows too, straight from the image. Also the epilogue for products that were
// left in scratch, by it or by cuBLASLt.
#pragma once

#include "plugins/cuda/kernels/matmul/cores.cuh"
#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// Brings `count` rows of the program P to shared memory, a stage at a time, by way of registers.
// Neighbouring lanes take neighbouring pieces of a row or, if `down`, neighbouring rows; then a
// warp has one column at a time, whose place the compiler works out once for all its lanes.
template <class P, bool down, class Core, int count, int threads>
struct Operand {
  using Index = typename P::Index;
  static constexpr int pieces = Core::depth / Core::piece;
  static constexpr int steps = count * pieces / threads;

  const Arguments& a;
  Index first_row, last_row;
  int k = (down ? warp_id() : threadIdx.x) % pieces * Core::piece;
  int first_index = down ? warp_id() / pieces * 32 + lane_id() : threadIdx.x / pieces;
  typename P::Loaded loaded[steps][Core::piece / P::width];

  TN_INLINE int index(int step) const { return first_index + step * (threads / pieces); }
  TN_INLINE Index row(int step) const { return min(first_row + index(step), last_row); }

  // Calls visit(step, place in the piece, column) for each span. Only a last stage needs checks.
  template <class Visit>
  TN_INLINE void each_span(Index start, Visit visit) const {
    const auto each = [&](bool checks) {
      TN_UNROLL
      for (int i = 0; i < steps * Core::piece; i += P::width) {
        const Index column = start + k + i % Core::piece;
        if (!checks || column < P::columns(a)) visit(i / Core::piece, i % Core::piece, column);
      }
    };
    P::columns(a) % Core::depth == 0 || start + Core::depth <= P::columns(a) ? each(false)
                                                                             : each(true);
  }

  TN_INLINE void fetch(Index start) {
    each_span(start, [&](int step, int at, Index column) {
      P::fetch_settled(a, row(step), column, loaded[step][at / P::width]);
      P::fetch(a, row(step), column, loaded[step][at / P::width]);
    });
  }

  template <class Stage>
  TN_INLINE void put(Stage& stage, Index start) const {
    float values[steps][Core::piece] = {};
    typename P::Totals none;
    each_span(start, [&](int step, int at, Index column) {
      P::template run<0>(a, row(step), column, loaded[step][at / P::width], none,
                         {nullptr, nullptr, values[step]}, at);
    });
    TN_UNROLL
    for (int i = 0; i < steps; ++i) stage.put(index(i), k, values[i]);
  }
};

// A warp's 32 x 32 products on their way to the epilogue P, in the order in which it takes them.
template <class P>
struct Patch {
  using Index = typename P::Index;
  static constexpr int side = 32;
  alignas(16) float lines[side][side + 4];

  TN_INLINE float& at(int row, int column) {
    return P::down ? lines[column][row] : lines[row][column];
  }

  TN_INLINE void finish(const Arguments& a, Index first_row, Index end_row, Index first_column) {
    constexpr int n = P::width, batch = 4;
    TN_ROLLED
    for (int start = 0; start < side / n; start += batch) {
      Span<P, n> spans[batch];
      const auto each = [&](auto visit) {
        TN_UNROLL
        for (int i = 0; i < batch; ++i) {
          const PlaceInTile<P, side, side> place((start + i) * 32 + lane_id());
          const Index row = first_row + place.row;
          visit(spans[i], row, first_column + place.column, row < end_row ? P::columns(a) : 0,
                &at(place.row, place.column));
        }
      };
      each([&](auto& span, Index row, Index column, Index end, float*) {
        span.fetch(a, row, column, end);
      });
      each([&](auto& span, Index row, Index column, Index end, float* products) {
        const auto own = *reinterpret_cast<const Vector<float, n>*>(products);
        span.finish(a, row, column, end, {own.items});
      });
    }
  }
};

// G has the program Epilogue, batches(a), rows(a), columns(a), and Operands with the programs X and
// W and their x_down and w_down. Each block takes numbers[0] of the depth. If that is not all of
// it, the epilogue has the rows of each such share one after another.
template <class G, class Core, int row_warps, int column_warps, int warp_columns>
TN_INLINE void multiply_general(const Arguments& a) {
  using Operands = typename G::Operands;
  using Epilogue = typename G::Epilogue;
  constexpr int warps = row_warps * column_warps;
  constexpr int tile_rows = row_warps * 32, tile_columns = column_warps * warp_columns;
  using X = Operand<typename Operands::X, Operands::x_down, Core, tile_rows, warps * 32>;
  using W = Operand<typename Operands::W, Operands::w_down, Core, tile_columns, warps * 32>;
  union Shared {
    struct {
      typename Core::template Stage<tile_rows> x;
      typename Core::template Stage<tile_columns> w;
    } stages[2];
    Patch<Epilogue> patches[warps];
  };
  __shared__ Shared shared;

  const i64 rows = G::rows(a), columns = G::columns(a);
  const u32 column_tiles = ceil_div<i64>(columns, tile_columns);
  const u32 row_tiles = ceil_div<i64>(rows, tile_rows);
  const i64 first_column = i64(blockIdx.x % column_tiles) * tile_columns;
  const i64 first_row = i64(blockIdx.x / column_tiles % row_tiles) * tile_rows;
  const u32 matrix = blockIdx.x / column_tiles / row_tiles, batch = matrix % G::batches(a);
  using Index = Either<sizeof(typename X::Index) == 8, u64, typename W::Index>;
  const Index begin = matrix / G::batches(a) * a.numbers[0];
  const Index end = min(begin + Index(a.numbers[0]), Index(Operands::X::columns(a)));
  X x{a, typename X::Index(batch * rows + first_row), typename X::Index(batch * rows + rows - 1)};
  W w{a, typename W::Index(batch * columns + first_column),
      typename W::Index(batch * columns + columns - 1)};
  const int warp = warp_id();
  const int own_row = warp % row_warps * 32, own_column = warp / row_warps * warp_columns;

  let_next_kernel_start();
  if constexpr (G::w_settled) w.fetch(begin);
  wait_for_inputs(a);
  if constexpr (!G::w_settled) w.fetch(begin);
  x.fetch(begin);
  Core core;
  int stage = 0;
  const auto put = [&](Index start) {
    x.put(shared.stages[stage].x, start);
    w.put(shared.stages[stage].w, start);
  };
  const auto multiply = [&] {
    __syncthreads();
    core.multiply(shared.stages[stage].x, own_row, shared.stages[stage].w, own_column);
    stage ^= 1;
  };
  put(begin);
  // The barrier also keeps the compiler from putting off the loads until they are needed.
  TN_ROLLED
  for (Index start = begin + Core::depth; start < end; start += Core::depth) {
    x.fetch(start);
    w.fetch(start);
    multiply();
    put(start);
  }
  multiply();

  __syncthreads();
  auto& patch = shared.patches[warp];
  TN_UNROLL
  for (int first = 0; first < warp_columns; first += patch.side) {
    __syncwarp();
    core.each_sum(first, [&](int row, int column, float sum) { patch.at(row, column) = sum; });
    __syncwarp();
    patch.finish(a, matrix * rows + first_row + own_row, matrix * rows + rows,
                 first_column + own_column + first);
  }
}

// The products are the sums of numbers[3] matrices at scratch + numbers[0], which are transposed if
// P runs down. The second weight's are at scratch + numbers[2], and if `scaled` the rows' scales at
// scratch + numbers[1]. A thread takes one span.
template <class P, int weight_count, int pair_distance, bool scaled>
TN_INLINE void finish_products(const Arguments& a) {
  using Index = typename P::Index;
  constexpr int n = P::width;
  start_kernel(a);
  const Index point = (Index(blockIdx.x) * blockDim.x + threadIdx.x) * n;
  const Index rows = P::rows(a), columns = P::columns(a);
  if (point >= rows * columns) return;
  const Index row = P::down ? point % rows : point / columns;
  const Index column = P::down ? point / rows : point % columns;
  Span<P, n> span;
  span.fetch(a, row, column, columns);

  const auto sum = [&](i64 offset, Index at) {
    const auto* parts = reinterpret_cast<const Vector<float, n>*>(a.scratch + offset) + at / n;
    Vector<float, n> total = parts[0];
#pragma unroll 8
    for (int i = 1; i < int(a.numbers[3]); ++i) {
      const Vector<float, n> part = parts[i * i64(rows * columns / n)];
      TN_UNROLL
      for (int v = 0; v < n; ++v) total.items[v] += part.items[v];
    }
    return total;
  };
  const Vector<float, n> own = sum(a.numbers[0], point);
  const Vector<float, n> other = weight_count > 1     ? sum(a.numbers[2], point)
                                 : pair_distance >= n ? sum(a.numbers[0], point ^ pair_distance)
                                                      : own;
  const float scale = scaled ? reinterpret_cast<const float*>(a.scratch + a.numbers[1])[row] : 1;
  float first[n], second[n];
  TN_UNROLL
  for (int v = 0; v < n; ++v) {
    first[v] = own.items[v] * scale;
    second[v] = other.items[v ^ pair_distance % n] * scale;
  }
  span.finish(a, row, column, columns, {first, second});
}

}  // namespace tenon::cuda
