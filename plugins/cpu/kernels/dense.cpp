// Products with weights of a float type. A few rows read the weights where they are; more rows
// share a copy of one chunk of one panel, widened to F32.
#include "plugins/cpu/kernels/few_rows.h"
#include "plugins/cpu/kernels/softmax.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr int64_t chunk_depth = FloatRows::chunk_length;
constexpr int64_t pitch = FloatRows::row_pitch;

// The sums that stay in registers.
constexpr int tile_vectors = 2;
constexpr int tile_rows = vector_registers == 32 ? 12 : 6;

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

// `rows` rows times one chunk of a panel.
template <int rows, class Activations>
HWY_NOINLINE void multiply_tile(Activations activations, const float* packed, int64_t depth,
                                Products products, bool accumulate, Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  for (int column = 0; column < panel_width; column += tile_vectors * lanes) {
    Floats sums[rows][tile_vectors];
    TN_UNROLL
    for (int r = 0; r < rows; ++r) sums[r][0] = sums[r][1] = splat(0.0F);
    const float* line = packed + column;
#pragma GCC unroll 1
    for (int64_t k = 0; k < depth; ++k, line += panel_width) {
      prefetcher.fetch(1);
      const float* x = activations.at(k);
      const Floats w[tile_vectors] = {load(line), load(line + lanes)};
      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        TN_UNROLL
        for (int v = 0; v < tile_vectors; ++v)
          sums[r][v] = hn::MulAdd(splat(x[r * Activations::row_step]), w[v], sums[r][v]);
      }
    }
    store_sums(sums, {products.data + column, products.stride}, accumulate);
  }
  shared_prefetcher = prefetcher;
}

// Widens weights [columns, depth] of at most a panel and a chunk into packed[depth][panel_width].
template <class T>
HWY_NOINLINE void pack_chunk(const FloatMatrices part, float* packed) {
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

template <class Activations>
HWY_NOINLINE void multiply_packed(Activations activations, Range rows, const float* packed,
                                  const Part& part, Prefetcher& prefetcher) {
  Products products{part.products.data + rows.first * part.products.stride, part.products.stride};
  for_each_tile<tile_rows>(rows.count, [&](auto height) TN_LAMBDA {
    multiply_tile<height>(activations, packed, part.depth.count, products, part.accumulate,
                          prefetcher);
    activations.data += height * Activations::row_step;
    products.data += height * products.stride;
  });
}

// A panel ahead, or a chunk ahead, as the weights lie in memory.
template <class T>
Upcoming upcoming_parts(const FloatMatrices& weights) {
  constexpr int64_t bytes = sizeof(T);
  if (weights.column_stride == 1) {
    return {reinterpret_cast<uintptr_t>(weights.data) + chunk_depth * weights.depth_stride * bytes,
            weights.columns * bytes, weights.depth_stride * bytes};
  }
  return {reinterpret_cast<uintptr_t>(weights.data) + panel_width * weights.column_stride * bytes,
          weights.depth * bytes, weights.column_stride * bytes};
}

// Calls visit(its packed weights, part, prefetcher) for each.
template <class T, class Visit>
HWY_INLINE void for_each_part(const FloatMatrices& weights, int64_t rows, Products products,
                              bool accumulate, Visit visit) {
  HWY_ALIGN float packed[chunk_depth * panel_width];
  Prefetcher prefetcher(upcoming_parts<T>(weights));
  prefetcher.set_pace(std::min(
      divide_up(tile_vectors * lanes * sizeof(T), divide_up(rows, tile_rows)), cache_line));
  const Range all_columns{0, weights.columns}, all_depth{0, weights.depth};
  const int64_t panels = all_columns.pieces(panel_width), chunks = all_depth.pieces(chunk_depth);
  for (int64_t i = 0; i < panels * chunks; ++i) {
    // The parts come in the order in which they lie in memory.
    const bool across = weights.column_stride == 1;
    const Range columns = all_columns.piece(across ? i % panels : i / chunks, panel_width);
    const Range depth = all_depth.piece(across ? i / panels : i % chunks, chunk_depth);
    pack_chunk<T>({weights.at<T>(columns.first, depth.first), columns.count, depth.count,
                   weights.column_stride, weights.depth_stride},
                  packed);
    visit(
        packed,
        Part{
            depth, {products.data + columns.first, products.stride}, accumulate || depth.first > 0},
        prefetcher);
  }
}

template <class T>
void multiply_panels(FloatRows activations, int64_t rows, FloatMatrices weights, Products products,
                     bool accumulate) {
  for (int64_t first = 0; first < weights.count * rows; first += rows) {
    for_each_part<T>(weights, rows, products, accumulate,
                     [&](const float* packed, const Part& part, Prefetcher& prefetcher) TN_LAMBDA {
                       multiply_packed(CopiedTile{activations.at(first, part.depth.first)},
                                       {first, rows}, packed, part, prefetcher);
                     });
    weights.data = weights.at<T>(0, 0) + weights.matrix_stride;
  }
}

template <class T>
void multiply_windows(const WindowRows& activations, int64_t rows, const FloatMatrices& weights,
                      Products products) {
  const int64_t* offsets = activations.row_offsets;
  for_each_part<T>(
      weights, rows, products, false,
      [&](const float* packed, const Part& part, Prefetcher& prefetcher) TN_LAMBDA {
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

template <class T>
void multiply_floats(FloatRows activations, int64_t rows, const FloatMatrices& weights,
                     Products products, bool accumulate) {
  if (rows == 1 && weights.matrix_stride == 0 && weights.depth_stride == 1 && weights.depth >= 512)
    return multiply_one_row<T>(activations, weights, products.data, accumulate);
  const bool few = rows <= few_float_rows;
  if (weights.depth_stride == 1 && (few || weights.columns <= 2 * dot_columns) &&
      (weights.depth >= lanes || weights.columns <= dot_columns)) {
    return multiply_few_rows<T, true>(activations, rows, weights, products, accumulate);
  }
  if (weights.column_stride == 1 && few)
    return multiply_few_rows<T, false>(activations, rows, weights, products, accumulate);
  multiply_panels<T>(activations, rows, weights, products, accumulate);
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

extern const DenseKernels dense_kernels{find_multiply, find_multiply_windows, weigh_scores};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
