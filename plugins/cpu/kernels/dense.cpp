// Products with weights of a float type. A few rows read the weights where they are; more rows
// share a copy of one chunk of one panel, widened to F32.
#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int64_t chunk_depth = FloatRows::chunk_length;
constexpr int64_t pitch = FloatRows::row_pitch;

// The sums that stay in registers.
constexpr int tile_vectors = 2;
constexpr int tile_rows = vector_registers == 32 ? 12 : 6;
constexpr int dot_columns = few_float_rows;
constexpr int dot_rows = vector_registers == 32 ? 4 : 2;

constexpr int64_t prefetch_step = 8;  // along the depth

template <class T>
struct Strided {
  const T* data;
  int64_t stride;
};

// A tile's activations: at(k)[r * row_step] is element k of row r.
struct CopiedTile {
  static constexpr int64_t row_step = pitch;
  const float* data;

  HWY_INLINE const float* at(int64_t k) const { return data + k; }
};

template <int step>
struct WindowTile {
  static constexpr int64_t row_step = step;
  const float* data;
  const int64_t* depth_offsets;

  HWY_INLINE const float* at(int64_t k) const {
    const float* x = data + depth_offsets[k];
    hwy::Prefetch(x + 2 * tile_rows * step + widest_lanes);  // for the tiles to come
    return x;
  }
};

// `rows` rows times one chunk of a panel, whose columns are contiguous.
template <int rows, class Activations, class T>
HWY_NOINLINE void multiply_tile(Activations activations, Strided<T> weights, int64_t depth,
                                Products products, bool accumulate, Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  for (int column = 0; column < panel_width; column += tile_vectors * lanes) {
    Floats sums[rows][tile_vectors];
    TN_UNROLL
    for (int r = 0; r < rows; ++r) sums[r][0] = sums[r][1] = splat(0.0F);
    const T* line = weights.data + column;
    const auto add = [&](const float* x) TN_LAMBDA {
      const Floats w[tile_vectors] = {load(line), load(line + lanes)};
      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        TN_UNROLL
        for (int v = 0; v < tile_vectors; ++v)
          sums[r][v] = hn::MulAdd(splat(x[r * Activations::row_step]), w[v], sums[r][v]);
      }
      line += weights.stride;
    };
    for (int64_t k = 0; k < depth;) {
      prefetcher.step();
      const int64_t stop = std::min(k + prefetch_step, depth);
#pragma GCC unroll 1
      for (; k < stop; ++k) add(activations.at(k));
    }
    TN_UNROLL
    for (int r = 0; r < rows; ++r) {
      TN_UNROLL
      for (int v = 0; v < tile_vectors; ++v) {
        float* to = products.data + r * products.stride + column + v * lanes;
        store(accumulate ? sums[r][v] + load(to) : sums[r][v], to);
      }
    }
  }
  shared_prefetcher = prefetcher;
}

// Widens weights [columns, depth] of at most a panel and a chunk into packed[depth][panel_width].
template <class T>
HWY_NOINLINE void pack_chunk(const FloatMatrix part, float* packed) {
  const T* data = static_cast<const T*>(part.data);
  for (int64_t column = 0; column < panel_width; column += lanes) {
    const int64_t count = std::clamp<int64_t>(part.columns - column, 0, lanes);
    const T* first = data + column * part.column_stride;
    float* to = packed + column;
    int64_t k = 0;
    if (part.column_stride == 1 || count == 0) {
      for (; k < part.depth; ++k)
        store(load_first(first + k * part.depth_stride, count), to + k * panel_width);
    } else if (part.depth_stride == 1) {
      for (; k + lanes <= part.depth; k += lanes) {
        Floats square[lanes];
        TN_UNROLL
        for (int i = 0; i < lanes; ++i) {
          square[i] = load(first + std::min<int64_t>(i, count - 1) * part.column_stride + k);
        }
        transpose(square);
        TN_UNROLL
        for (int i = 0; i < lanes; ++i) store(square[i], to + (k + i) * panel_width);
      }
    }
    for (; k < part.depth; ++k) {
      T gathered[lanes] = {};
      for (int64_t i = 0; i < count; ++i)
        gathered[i] = first[i * part.column_stride + k * part.depth_stride];
      store(load(gathered), to + k * panel_width);
    }
  }
}

// One chunk of one panel, and where its products go.
struct Part {
  Range depth;
  Products products;
  bool accumulate;
};

// Cuts `rows` into tiles of even height, so that none is too low to fill the pipeline.
template <class Activations>
HWY_NOINLINE void multiply_packed(Activations activations, Range rows, const float* packed,
                                  const Part& part, Prefetcher& prefetcher) {
  Products products{part.products.data + rows.first * part.products.stride, part.products.stride};
  for (int64_t tiles = rows.pieces(tile_rows); tiles > 0; --tiles) {
    const int64_t height = divide_up(rows.count, tiles);
    with_constant<tile_rows>(height, [&](auto constant) TN_LAMBDA {
      multiply_tile<constant>(activations, Strided<float>{packed, panel_width}, part.depth.count,
                              products, part.accumulate, prefetcher);
    });
    rows.count -= height;
    activations.data += height * Activations::row_step;
    products.data += height * products.stride;
  }
}

// Calls visit(its weights, part, prefetcher) for each.
template <class T, class Visit>
HWY_INLINE void for_each_part(const FloatMatrix& weights, int64_t rows, Products products,
                              bool accumulate, Visit visit) {
  Prefetcher prefetcher(weights.upcoming);
  prefetcher.set_pace(
      divide_up(prefetch_step * tile_vectors * lanes * sizeof(T), divide_up(rows, tile_rows)));
  const Range all_columns{0, weights.columns}, all_depth{0, weights.depth};
  const int64_t panels = all_columns.pieces(panel_width), chunks = all_depth.pieces(chunk_depth);
  for (int64_t i = 0; i < panels * chunks; ++i) {
    // The parts come in the order in which they lie in memory.
    const bool across = weights.column_stride == 1;
    const Range columns = all_columns.piece(across ? i % panels : i / chunks, panel_width);
    const Range depth = all_depth.piece(across ? i / panels : i % chunks, chunk_depth);
    FloatMatrix matrix = weights;
    matrix.data = static_cast<const T*>(weights.data) + columns.first * weights.column_stride +
                  depth.first * weights.depth_stride;
    matrix.columns = columns.count;
    matrix.depth = depth.count;
    visit(
        matrix,
        Part{
            depth, {products.data + columns.first, products.stride}, accumulate || depth.first > 0},
        prefetcher);
  }
}

template <class T>
void multiply_panels(FloatRows activations, int64_t rows, const FloatMatrix& weights,
                     Products products, bool accumulate) {
  HWY_ALIGN float packed[chunk_depth * panel_width];
  for_each_part<T>(
      weights, rows, products, accumulate,
      [&](const FloatMatrix& matrix, const Part& part, Prefetcher& prefetcher) TN_LAMBDA {
        const CopiedTile tile{activations.at(0, part.depth.first)};
        if (rows > few_float_rows || matrix.column_stride != 1 || matrix.columns < panel_width) {
          pack_chunk<T>(matrix, packed);
          return multiply_packed(tile, {0, rows}, packed, part, prefetcher);
        }
        const Strided<T> in_place{static_cast<const T*>(matrix.data), matrix.depth_stride};
        with_constant<few_float_rows>(rows, [&](auto constant) TN_LAMBDA {
          multiply_tile<constant>(tile, in_place, matrix.depth, part.products, part.accumulate,
                                  prefetcher);
        });
      });
}

template <class T>
void multiply_windows(const WindowRows& activations, int64_t rows, const FloatMatrix& weights,
                      Products products) {
  HWY_ALIGN float packed[chunk_depth * panel_width];
  const int64_t* offsets = activations.row_offsets;
  for_each_part<T>(
      weights, rows, products, false,
      [&](const FloatMatrix& matrix, const Part& part, Prefetcher& prefetcher) TN_LAMBDA {
        pack_chunk<T>(matrix, packed);
        for (int64_t first = 0, end = 1; first < rows; first = end++) {
          while (end < rows && offsets[end] - offsets[end - 1] == activations.step) ++end;
          with_constant<WindowRows::largest_step>(activations.step, [&](auto step) TN_LAMBDA {
            const WindowTile<step> tile{activations.data + offsets[first],
                                        activations.depth_offsets + part.depth.first};
            multiply_packed(tile, {first, end - first}, packed, part, prefetcher);
          });
        }
      });
}

constexpr hn::FixedTag<float, dot_columns> four;

template <class Tag, class Vector>
HWY_INLINE auto sum_of_blocks(Tag /*tag*/, Vector x) {
  if constexpr (hn::MaxLanes(Tag()) == dot_columns) {
    return x;
  } else {
    constexpr hn::Half<Tag> half;
    return sum_of_blocks(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
}

// The sum of each vector's lanes.
HWY_INLINE auto sum_each(const Floats (&x)[dot_columns]) {
  constexpr hn::ScalableTag<double> pairs;
  const auto fold = [](auto tag, auto a, auto b) TN_LAMBDA {
    return hn::BitCast(f32s, hn::InterleaveLower(tag, hn::BitCast(tag, a), hn::BitCast(tag, b))) +
           hn::BitCast(f32s, hn::InterleaveUpper(tag, hn::BitCast(tag, a), hn::BitCast(tag, b)));
  };
  return sum_of_blocks(f32s, fold(pairs, fold(f32s, x[0], x[1]), fold(f32s, x[2], x[3])));
}

// `rows` rows times weights whose depth is contiguous, over the stretch `depth` of it.
template <int rows, class T>
HWY_NOINLINE void multiply_dots(FloatRows activations, const FloatMatrix weights, Range depth,
                                Products products, bool accumulate, Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  for (int64_t column = 0; column < weights.columns; column += dot_columns) {
    const T* lines[dot_columns];
    TN_UNROLL
    for (int c = 0; c < dot_columns; ++c) {
      lines[c] = static_cast<const T*>(weights.data) +
                 std::min(column + c, weights.columns - 1) * weights.column_stride;
    }
    Floats sums[rows][dot_columns];
    TN_UNROLL
    for (int i = 0; i < rows * dot_columns; ++i)
      sums[i / dot_columns][i % dot_columns] = splat(0.0F);
    const auto add = [&](const float* x, int64_t k, int64_t length) TN_LAMBDA {
      Floats w[dot_columns];
      TN_UNROLL
      for (int c = 0; c < dot_columns; ++c) w[c] = load_first(lines[c] + k, length);
      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        const Floats row = load_first(x + r * pitch, length);
        TN_UNROLL
        for (int c = 0; c < dot_columns; ++c) {
          sums[r][c] = hn::MulAdd(row, w[c], sums[r][c]);
        }
      }
    };
    const float* chunk = activations.at(0, depth.first);
    for (int64_t k = depth.first; k < depth.end(); chunk += activations.capacity * pitch) {
      const float* x = chunk;
      const int64_t end = std::min(k + chunk_depth, depth.end());
      prefetcher.step(end - k);
      for (; k + lanes <= end; k += lanes, x += lanes) add(x, k, lanes);
      if (k < end) add(x, k, end - k);
      k = end;
    }

    TN_UNROLL
    for (int r = 0; r < rows; ++r) {
      float* to = products.data + r * products.stride + column;
      const auto total = sum_each(sums[r]);
      hn::StoreU(accumulate ? total + hn::LoadU(four, to) : total, four, to);
    }
  }

  shared_prefetcher = prefetcher;
}

template <class T>
void multiply_floats(FloatRows activations, int64_t rows, const FloatMatrix& weights,
                     Products products, bool accumulate) {
  const bool thin = rows <= few_float_rows || weights.columns <= 2 * dot_columns;
  if (!thin || weights.depth_stride != 1 ||
      (weights.depth < lanes && weights.columns > dot_columns)) {
    return multiply_panels<T>(activations, rows, weights, products, accumulate);
  }
  constexpr int64_t stretch = 512 * lanes;  // a longer sum in one lane would lose digits
  Prefetcher prefetcher(weights.upcoming);
  prefetcher.set_pace(dot_columns * sizeof(T) / divide_up(rows, dot_rows));
  for (int64_t k = 0; k < weights.depth; k += stretch) {
    for (int64_t row = 0; row < rows; row += dot_rows) {
      with_constant<dot_rows>(
          std::min<int64_t>(dot_rows, rows - row), [&](auto constant) TN_LAMBDA {
            multiply_dots<constant, T>({activations.at(row, 0), activations.capacity}, weights,
                                       {k, std::min(stretch, weights.depth - k)},
                                       {products.data + row * products.stride, products.stride},
                                       accumulate || k > 0, prefetcher);
          });
    }
  }
}

DenseKernels::Multiply find_multiply(tn_type weights) {
  return visit_float(weights,
                     []<class T>(T) -> DenseKernels::Multiply { return multiply_floats<T>; });
}

DenseKernels::MultiplyWindows find_multiply_windows(tn_type weights) {
  return visit_float(
      weights, []<class T>(T) -> DenseKernels::MultiplyWindows { return multiply_windows<T>; });
}

}  // namespace

extern const DenseKernels dense_kernels{find_multiply, find_multiply_windows};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
