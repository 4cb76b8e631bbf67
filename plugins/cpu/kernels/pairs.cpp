// Products of many rows in BF16, summed in F32. A chunk of a panel is unpacked once for all the
// rows. AMX is so fast that this pays for every type but F32; without it, only for BF16 itself.
#include "plugins/cpu/kernels/matrix_unit.h"
#include "plugins/cpu/kernels/pair_weights.h"
#include "plugins/cpu/kernels/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

constexpr bool has_matrix_unit = TENON_MATRIX_UNIT;
constexpr int pair_tile_rows = has_matrix_unit ? 2 * matrix_unit::height : 12;

// A chunk of a panel, and where its products go.
struct PairChunk {
  const PairStep* weights;
  int64_t steps;
  Products products;
  bool accumulate;
};

// Registers 0 to 3 hold sums, 4 and 5 activations, and 6 and 7 weights.
template <int parts, bool tall>
HWY_NOINLINE void multiply_on_matrix_unit(PairRows activations, const PairChunk& chunk,
                                          Prefetcher& shared_prefetcher) {
  namespace unit = matrix_unit;
  Prefetcher prefetcher = shared_prefetcher;
  constexpr int sums = tall ? 4 : 2;
  constexpr int64_t line = sizeof(PairStep) / step_pairs;
  const Products products = chunk.products;
  const int64_t stride = products.stride * int64_t{sizeof(float)};
  const auto place = [&](int i) {
    return products.data + (i / 2 * products.stride + i % 2) * unit::height;
  };
  for_each_constant<sums>([&](auto i) TN_LAMBDA {
    chunk.accumulate ? unit::load<i>(place(i), stride) : unit::zero<i>();
  });
  const PairStep* weights = chunk.weights;
  const u16* x = activations.data;
  for (int64_t step = chunk.steps; step > 0; --step) {
    for_each_constant<parts>([&](auto part) TN_LAMBDA {
      if (part == 0) unit::stream<4>(x, cache_line);
      unit::load<6>(weights[part][0], line);
      unit::multiply_add<0, 4, 6>();
      unit::load<7>(weights[part][0] + lanes, line);
      unit::multiply_add<1, 4, 7>();
      if (!tall) return;
      if (part == 0) unit::stream<5>(x + unit::height * PairRows::step_length, cache_line);
      unit::multiply_add<2, 5, 6>();
      unit::multiply_add<3, 5, 7>();
    });
    prefetcher.step();
    weights += parts;
    x += activations.capacity * PairRows::step_length;
  }
  for_each_constant<sums>([&](auto i) TN_LAMBDA { unit::store<i>(place(i), stride); });
  shared_prefetcher = prefetcher;
}

template <int rows>
HWY_NOINLINE void multiply_pair_tile(PairRows activations, const PairChunk& chunk,
                                     Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  Floats sums[rows][2];
  TN_UNROLL
  for (int r = 0; r < rows; ++r) sums[r][0] = sums[r][1] = splat(0.0F);
  const u16* x = activations.data;
  const int64_t step_stride = activations.capacity * PairRows::step_length;
  for (int64_t step = 0; step < chunk.steps; ++step, x += step_stride) {
    prefetcher.step();
#pragma GCC unroll 1
    for (int64_t pair = 0; pair < step_pairs; ++pair) {
      hwy::Prefetch(x + step_stride + pair * PairRows::step_length);
      const int32_t* line = chunk.weights[step][pair];
      const Ints w[2] = {hn::Load(i32s, line), hn::Load(i32s, line + lanes)};
      TN_UNROLL
      for (int r = 0; r < rows; ++r) {
        int32_t two;
        std::memcpy(&two, x + r * PairRows::step_length + 2 * pair, sizeof two);
        TN_UNROLL
        for (int v = 0; v < 2; ++v) {
          auto sum = sums[r][v].raw;
          asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(w[v].raw), "v"(splat(two).raw));
          sums[r][v] = Floats{sum};
        }
      }
    }
  }
  store_sums(sums, chunk.products, chunk.accumulate);
  shared_prefetcher = prefetcher;
}

template <int parts>
void multiply_pair_chunk(PairRows activations, int64_t rows, PairChunk chunk,
                         Prefetcher prefetcher) {
  const auto advance = [&](int64_t height) TN_LAMBDA {
    activations.data += height * PairRows::step_length;
    chunk.products.data += height * chunk.products.stride;
  };
  if constexpr (has_matrix_unit) {
    for (; rows > matrix_unit::height; rows -= pair_tile_rows, advance(pair_tile_rows))
      multiply_on_matrix_unit<parts, true>(activations, chunk, prefetcher);
    if (rows > 0) multiply_on_matrix_unit<parts, false>(activations, chunk, prefetcher);
  } else {
    for_each_tile<pair_tile_rows>(rows, [&](auto height) TN_LAMBDA {
      multiply_pair_tile<height>(activations, chunk, prefetcher);
      advance(height);
    });
  }
}

// A chunk of the activations serves every panel before the next is read, since all of them may not
// fit the second-level cache.
template <class Weights>
void multiply_pairs(PairRows activations, int64_t rows, const FloatMatrices& matrix,
                    Products products) {
  std::conditional_t<has_matrix_unit, matrix_unit::Session, std::nullptr_t> session
      [[maybe_unused]];
  const Weights weights(matrix);
  HWY_ALIGN PairStep unpacked[chunk_units];
  constexpr int64_t length = chunk_units / Weights::parts * PairRows::step_length;
  const Range all_depth{0, matrix.depth};
  const int64_t panels = divide_up(matrix.columns, panel_width),
                count = panels * all_depth.pieces(length);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t column = i % panels * panel_width;
    const Range depth = all_depth.piece(i / panels, length);
    weights.unpack(column, depth, unpacked);
    // After the last chunk comes the first of the next task.
    Prefetcher prefetcher(i + 1 < count
                              ? weights.upcoming((i + 1) % panels * panel_width,
                                                 all_depth.piece((i + 1) / panels, length))
                              : weights.upcoming(column + panel_width, all_depth.piece(0, length)));
    prefetcher.set_pace(divide_up(Weights::step_bytes, divide_up(rows, pair_tile_rows)));
    multiply_pair_chunk<Weights::parts>(activations.from(0, depth.first), rows,
                                        {unpacked,
                                         depth.pieces(PairRows::step_length),
                                         {products.data + column, products.stride},
                                         depth.first > 0},
                                        prefetcher);
  }
}

PairKernels::OfType pairs_of_type(tn_type type) {
  if (type == TN_BF16) return {multiply_pairs<FloatPairs<Brain>>, has_matrix_unit ? 5 : 11};
#if TENON_MATRIX_UNIT
  if (type == TN_F16) return {multiply_pairs<FloatPairs<Half>>, 13};
  if (is_quantized(type)) {
    return visit_format(type, []<class F>(F) {
      return PairKernels::OfType{multiply_pairs<QuantizedPairs<F>>, 25};
    });
  }
#endif
  return {};
}

void round_to_pairs(const float* values, int64_t count, PairRows rounded) {
  for (int64_t i = 0; i < round_up(count, PairRows::step_length); i += lanes) {
    const Floats x = load_first(values + i, count - i);
    const auto would_overflow = hn::Abs(x) > splat(0x1.fep127F);
    store(hn::IfThenElse(would_overflow, truncated(x), x),
          reinterpret_cast<Brain*>(rounded.from(0, i).data));
  }
}

}  // namespace

extern const PairKernels pair_kernels{pairs_of_type, round_to_pairs};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
