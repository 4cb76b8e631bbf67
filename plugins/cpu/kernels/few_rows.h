// Products of a few rows with float weights, which are read once, where they are, in the order of
// memory: stripe by stripe, each for all the matrices and all the rows.
#pragma once

#include "plugins/cpu/kernels/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

// The sums that stay in registers.
constexpr int few_rows = 4;
constexpr int few_vectors = vector_registers == 32 ? 4 : 2;
constexpr int dot_columns = 4;
constexpr int dot_rows = few_vectors;

// The requests that keep up with so many loads.
template <class T>
constexpr int fetches_for(int vectors) {
  return divide_up(int64_t{sizeof(T)} * vectors * lanes, cache_line);
}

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

// A tile of rows, and its part of each matrix.
struct Stripe {
  FloatRows activations;
  int64_t matrix_rows;  // from one matrix's activations and products to the next one's
  Range columns;
  Range depth;
  Products products;
  bool accumulate;
};

// For weights whose depth is contiguous: each lane sums a part of the depth.
template <int rows, class T>
HWY_NOINLINE void multiply_dots(const FloatMatrices& weights, const Stripe& stripe,
                                Prefetcher& shared_prefetcher) {
  constexpr hn::FixedTag<float, dot_columns> four;
  Prefetcher prefetcher = shared_prefetcher;
  const Range depth = stripe.depth;
  for (int64_t column = stripe.columns.first; column < stripe.columns.end();
       column += dot_columns) {
    const T* lines[dot_columns];
    TN_UNROLL
    for (int c = 0; c < dot_columns; ++c)
      lines[c] = weights.at<T>(std::min(column + c, weights.columns - 1), 0);
    const float* first_chunk = stripe.activations.at(0, depth.first);
    float* to = stripe.products.data + column;
    for (int64_t matrix = 0; matrix < weights.count; ++matrix) {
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
          if (r == 0) prefetcher.fetch(fetches_for<T>(dot_columns));
          const Floats row = load_first(x + r * FloatRows::row_pitch, length);
          TN_UNROLL
          for (int c = 0; c < dot_columns; ++c) sums[r][c] = hn::MulAdd(row, w[c], sums[r][c]);
        }
      };
      const float* chunk = first_chunk;
      for (int64_t k = depth.first; k < depth.end();
           chunk += stripe.activations.capacity * FloatRows::row_pitch) {
        const float* x = chunk;
        const int64_t end = std::min(k + FloatRows::chunk_length, depth.end());
        for (; k + lanes <= end; k += lanes, x += lanes) add(x, k, lanes);
        if (k < end) add(x, k, end - k);
        k = end;
      }

      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        float* row = to + r * stripe.products.stride;
        const auto total = sum_each(sums[r]);
        hn::StoreU(stripe.accumulate ? total + hn::LoadU(four, row) : total, four, row);
      }
      TN_UNROLL
      for (const T*& line : lines) line += weights.matrix_stride;
      first_chunk += stripe.matrix_rows * FloatRows::row_pitch;
      to += stripe.matrix_rows * stripe.products.stride;
    }
  }
  shared_prefetcher = prefetcher;
}

// For weights whose columns are contiguous: each lane sums a column. The depth is within a chunk.
template <int rows, class T>
HWY_NOINLINE void multiply_lines(const FloatMatrices& weights, const Stripe& stripe,
                                 Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  const int64_t columns = weights.columns, stride = weights.depth_stride;
  const int64_t depth = stripe.depth.count, product_stride = stripe.products.stride;
  const T* first_line = weights.at<T>(0, stripe.depth.first);
  const float* x = stripe.activations.at(0, stripe.depth.first);
  float* to = stripe.products.data;
  const auto multiply = [&](auto constant, int64_t column, int64_t length) TN_LAMBDA {
    constexpr int vectors = decltype(constant)::value;
    Floats sums[rows][vectors];
    TN_UNROLL
    for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = splat(0.0F);
    const T* line = first_line + column;
    for (int64_t k = 0; k < depth; ++k, line += stride) {
      prefetcher.fetch(fetches_for<T>(vectors));
      Floats w[vectors];
      TN_UNROLL
      for (int v = 0; v < vectors; ++v) w[v] = load_first(line + v * lanes, length);
      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        TN_UNROLL
        for (int v = 0; v < vectors; ++v)
          sums[r][v] = hn::MulAdd(splat(x[r * FloatRows::row_pitch + k]), w[v], sums[r][v]);
      }
    }
    store_sums(sums, {to + column, product_stride}, stripe.accumulate);
  };
  for (int64_t matrix = 0; matrix < weights.count; ++matrix) {
    int64_t column = 0;
    for (; column + few_vectors * lanes <= columns; column += few_vectors * lanes)
      multiply(std::integral_constant<int, few_vectors>(), column, lanes);
    for (; column < columns; column += lanes)
      multiply(std::integral_constant<int, 1>(), column, columns - column);
    first_line += weights.matrix_stride;
    x += stripe.matrix_rows * FloatRows::row_pitch;
    to += stripe.matrix_rows * product_stride;
  }
  shared_prefetcher = prefetcher;
}

// For one row and a long, contiguous depth, which is then read as a single stream.
template <class T>
void multiply_one_row(FloatRows activations, const FloatMatrices& weights, float* products,
                      bool accumulate) {
  constexpr int parts = 4;
  constexpr int64_t chunk_length = FloatRows::chunk_length;
  constexpr int64_t stretch = 4096;  // of the activations, which stays in the cache
  for (int64_t first = 0; first < weights.depth; first += stretch) {
    const int64_t end = std::min(first + stretch, weights.depth);
    const int64_t lead = divide_up(memory_lead, (end - first) * sizeof(T));
    for (int64_t column = 0; column < weights.columns; ++column) {
      const T* line = weights.at<T>(column, 0);
      Trickle ahead{
          reinterpret_cast<uintptr_t>(line + first) + lead * weights.column_stride * sizeof(T),
          cache_line};
      Floats sums[parts] = {splat(0.0F), splat(0.0F), splat(0.0F), splat(0.0F)};
      const float* x = activations.at(0, first);
      int64_t k = first;
      for (; k + chunk_length <= end; k += chunk_length) {
        TN_UNROLL
        for (int i = 0; i < chunk_length; i += lanes) {
          ahead.fetch(i * sizeof(T) % cache_line == 0);
          Floats& sum = sums[i / lanes % parts];
          sum = hn::MulAdd(load(x + i), load(line + k + i), sum);
        }
        x += activations.capacity * FloatRows::row_pitch;
      }
      for (; k < end; k += lanes, x += lanes) {
        ahead.fetch(1);
        sums[0] = hn::MulAdd(load_first(x, end - k), load_first(line + k, end - k), sums[0]);
      }
      const float total =
          hn::GetLane(hn::SumOfLanes(f32s, (sums[0] + sums[1]) + (sums[2] + sums[3])));
      products[column] = accumulate || first > 0 ? products[column] + total : total;
    }
  }
}

// One of the weights' strides must be 1.
template <class T, bool dots>
void multiply_few_rows(FloatRows activations, int64_t rows, const FloatMatrices& weights,
                       Products products, bool accumulate) {
  constexpr int tallest = dots ? dot_rows : few_rows, vectors = dots ? dot_columns : few_vectors;
  constexpr int64_t stretch = 512;  // of the activations, which stays in the cache for a stripe
  constexpr int64_t stripe_lines = 16;

  const int64_t run_bytes = weights.count * (dots ? weights.depth : weights.columns) * sizeof(T);
  const int64_t stride = (dots ? weights.column_stride : weights.depth_stride) * sizeof(T);
  const int64_t lead = stripe_lines + memory_lead / 2 / run_bytes;
  Prefetcher prefetcher(
      {reinterpret_cast<uintptr_t>(weights.data) + lead * stride, run_bytes, stride});
  const int64_t tiles = divide_up(rows, tallest);
  prefetcher.set_pace(divide_up(vectors * lanes * sizeof(T), tiles * fetches_for<T>(vectors)));

  const Range all_columns{0, weights.columns}, all_depth{0, weights.depth};
  const int64_t width = dots ? stripe_lines : weights.columns,
                length = dots ? stretch : stripe_lines;
  for (int64_t i = 0; i * width < weights.columns; ++i) {
    for (int64_t j = 0; j * length < weights.depth; ++j) {
      Stripe stripe{activations,
                    rows,
                    all_columns.piece(i, width),
                    all_depth.piece(j, length),
                    products,
                    accumulate || j > 0};
      for_each_tile<tallest>(rows, [&](auto height) TN_LAMBDA {
        if constexpr (dots) {
          multiply_dots<height, T>(weights, stripe, prefetcher);
        } else {
          multiply_lines<height, T>(weights, stripe, prefetcher);
        }
        stripe.activations.data += height * FloatRows::row_pitch;
        stripe.products.data += height * products.stride;
      });
    }
  }
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
