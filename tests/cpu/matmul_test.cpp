#include "tests/cpu/support.h"

namespace tenon::cpu_tests {
namespace {

// x [rows, depth] times the transpose of w [columns, depth].
Doubles linear_reference(std::span<const float> x, std::span<const float> w, size_t depth) {
  Doubles products;
  for (size_t row = 0; row < x.size(); row += depth) {
    for (size_t column = 0; column < w.size(); column += depth) {
      double sum = 0;
      for (size_t k = 0; k < depth; ++k) sum += double{x[row + k]} * w[column + k];
      products.push_back(sum);
    }
  }
  return products;
}

// Whole numbers with 127 in each 32, which 8-bit activations hold exactly. So the products must be
// as good as F32's, and no wrong weight can hide in the rounding.
Floats exact_activations(int64_t count) {
  Floats values = random_floats(count, 2);
  for (int64_t i = 0; i < count; ++i) values[i] = i % 32 == 5 ? -127 : std::round(values[i] * 127);
  return values;
}

// They are not where AMX, for many rows, unpacks quantised weights to 16 bits.
double exact_tolerance(const std::string& target, int64_t rows) {
  return target == "amx" && rows > 24 ? 5e-3 : 1e-5;
}

TEST(CpuMatmul, QuantizedWeightsAtEveryTileHeight) {
  constexpr int64_t columns = 70, depth = 768;
  for (const tn::Type type : quantized_types()) {
    SCOPED_TRACE(tn::type_name(type));
    const RandomBlocks weights(type, columns * depth);
    const Floats x = exact_activations(49 * depth);
    const Doubles all = linear_reference(x, weights.values, depth);
    for (const auto& [target, device] : all_targets()) {
      const tn::Graph graph;
      const tn::Value input = graph.input("x", tn::f32, {graph.symbol("rows", 49), depth});
      graph.output("y",
                   linear(input, constant(graph, device, type, {columns, depth}, weights.bytes)));
      const tn::Plan plan(graph, device);
      for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 13, 19, 33, 49}) {
        const tn::Tensor some(device, tn::f32, {rows, depth}, std::span(x).first(rows * depth));
        EXPECT_LT(error_of(plan.run({{"x", some}})["y"].read<float>(),
                           {all.begin(), all.begin() + rows * columns}),
                  exact_tolerance(target, rows))
            << rows << " rows on " << target;
      }
    }
  }
}

// As in GPT-2, a few channels are huge, and their weights nearly nothing. One scale for each 32
// activations would round all their neighbours to zero.
TEST(CpuMatmul, OutliersDoNotDrownTheirNeighbours) {
  constexpr int64_t columns = 40, depth = 768;
  Floats x = random_floats(9 * depth, 1), w = random_floats(columns * depth, 2);
  for (const int64_t channel : {36, 430, 496, 700}) {
    for (int64_t row = 0; row < 9; row += 2) x[row * depth + channel] = 300;
    for (int64_t column = 0; column < columns; ++column) w[column * depth + channel] = 0;
  }
  for (const tn::Type type : {tn::q4_0, tn::q8_0, tn::q6_k}) {
    on_each_target([&](const tn::Device& device) {
      const tn::Graph encoding;
      encoding.output("blocks",
                      quantize(constant(encoding, device, tn::f32, {columns, depth}, w), type));
      const std::vector<u8> bytes = tn::compute(encoding, device)["blocks"].read<u8>();
      const auto weights = [&](const tn::Graph& graph) {
        return constant(graph, device, type, {columns, depth}, bytes);
      };
      const tn::Graph decoding;
      const Floats decoded = evaluate(cast(weights(decoding), tn::f32), device);
      for (const int64_t rows : {1, 9}) {
        const Floats some(x.begin(), x.begin() + rows * depth);
        const tn::Graph graph;
        const tn::Value y =
            linear(constant(graph, device, tn::f32, {rows, depth}, some), weights(graph));
        EXPECT_LT(error_of(evaluate(y, device), linear_reference(some, decoded, depth)), 1e-2)
            << tn::type_name(type);
      }
    });
  }
}

TEST(CpuMatmul, TheLargestCodesDoNotOverflow) {
  for (const tn::Type type : quantized_types()) {
    for (const u8 pattern : {0x00, 0x77, 0x7f, 0x80, 0xff}) {
      RandomBlocks weights(type, 256);
      visit_format(type, [&]<class F>(F) {
        for (int i = 0; i < 256; ++i) {
          u8* block = &weights.bytes[i / F::size * blocks::block_bytes<F>];
          std::fill_n(block + F::codes_at, blocks::code_bytes<F>, pattern);
          weights.values[i] = blocks::value_of<F>(blocks::read_header<F>(block), i % F::size,
                                                  blocks::read_code<F>(block, i % F::size));
        }
      });
      const Floats x(256, -127);
      double size = 0;
      for (const float value : weights.values) size += 127 * std::abs(value);
      on_each_target([&](const tn::Device& device) {
        const tn::Graph graph;
        const tn::Value y = linear(constant(graph, device, tn::f32, {1, 256}, x),
                                   constant(graph, device, type, {1, 256}, weights.bytes));
        EXPECT_NEAR(evaluate(y, device)[0], linear_reference(x, weights.values, 256)[0],
                    size * 1e-5)
            << tn::type_name(type);
      });
    }
  }
}

TEST(CpuMatmul, FloatWeightsInEitherOrder) {
  struct Sizes {
    int64_t rows, columns, depth;
  };
  for (const Sizes size : {Sizes{1, 70, 9001},
                           {3, 300, 131},
                           {4, 33, 7},
                           {11, 5, 300},
                           {16, 70, 1100},
                           {25, 97, 257},
                           {50, 300, 1061},
                           {410, 40, 33},
                           {1500, 33, 20}}) {
    SCOPED_TRACE(cat(size.rows, " by ", size.columns, " by ", size.depth));
    const Floats x = random_floats(size.rows * size.depth, 1);
    const Floats w = random_floats(size.columns * size.depth, 2);
    const Doubles expected = linear_reference(x, w, size.depth);
    on_each_target([&](const tn::Device& device) {
      for (const tn::Type type : {tn::f32, tn::f16, tn::bf16}) {
        for (const bool transposed : {false, true}) {
          const tn::Graph converting, graph;
          const tn::Value floats =
              constant(converting, device, tn::f32, {size.columns, size.depth}, w);
          converting.output("w", cast(transposed ? transpose(floats) : floats, type));
          const tn::Tensor stored = tn::compute(converting, device)["w"];
          const tn::Value weights =
              constant(graph, device, type, stored.shape(), stored.read<u8>());
          const tn::Value input = graph.input("x", tn::f32, {size.rows, size.depth});
          const Floats found =
              evaluate(transposed ? matmul(input, weights) : linear(input, weights), device,
                       {{"x", tn::Tensor(device, tn::f32, input.shape(), x)}});
          EXPECT_LT(error_of(found, expected), 1e-6) << tn::type_name(type) << transposed;
        }
      }
    });
  }
}

// AMX multiplies BF16, which has three bits fewer.
TEST(CpuMatmul, HalfWeightsKeepEveryBit) {
  constexpr int64_t rows = 40, columns = 48, depth = 300;
  const Floats x = random_floats(rows * depth, 1);
  Floats w;
  std::vector<u16> halves;
  for (std::minstd_rand random(3); std::ssize(w) < columns * depth;) {
    halves.push_back(random() >> 8 & 0xbfff);
    w.push_back(from_f16(halves.back()));
  }
  on_each_target([&](const tn::Device& device) {
    const tn::Graph graph;
    const tn::Value y = linear(constant(graph, device, tn::f32, {rows, depth}, x),
                               constant(graph, device, tn::f16, {columns, depth}, halves));
    EXPECT_LT(error_of(evaluate(y, device), linear_reference(x, w, depth)), 1e-6);
  });
}

TEST(CpuMatmul, TheLargestActivationsStayFinite) {
  constexpr int64_t rows = 20, columns = 32, depth = 32;
  const Floats x(rows * depth, std::numeric_limits<float>::max());
  const std::vector<u16> w(columns * depth, to_bf16(0x1p-10F));
  on_each_target([&](const tn::Device& device) {
    const tn::Graph graph;
    const tn::Value y = linear(constant(graph, device, tn::f32, {rows, depth}, x),
                               constant(graph, device, tn::bf16, {columns, depth}, w));
    EXPECT_LT(error_of(evaluate(y, device), Doubles(rows * columns, x[0] / 32)), 5e-3);
  });
}

#ifdef __x86_64__
TEST(CpuMatmul, KeepsTheShapesOfTheCallersAmxRegisters) {
  if (all_targets().back().first != "amx") GTEST_SKIP() << "this processor has no AMX";
  const tn::Device device = tn::Device::open("cpu", "threads=1");
  std::array<u8, 64> before{1}, after{};
  before[16] = 32;
  before[48] = 8;
  const tn::Graph graph;
  const tn::Value x =
      constant(graph, device, tn::bf16, {64, 64}, std::vector<u16>(4096, to_bf16(1)));
  asm volatile("ldtilecfg %0" : : "m"(before));
  EXPECT_THAT(evaluate(linear(x, x), device), testing::Each(64));
  asm volatile("sttilecfg %0\ntilerelease" : "=m"(after));
  EXPECT_EQ(after, before);
}
#endif

TEST(CpuMatmul, ConvolutionsReadTheirWindowsInPlace) {
  constexpr int64_t channels = 17, filters = 37, side = 29;
  const Floats x = random_floats(2 * channels * side * side, 1);
  const Floats w = random_floats(filters * channels * 9, 2);
  for (const int64_t stride : {1, 2, 3}) {
    const int64_t outputs = (side - 3) / stride + 1, pixels = outputs * outputs;
    Doubles expected(2 * filters * pixels);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const int64_t corner = i / (filters * pixels) * channels * side * side +
                             (i % pixels / outputs * side + i % outputs) * stride;
      for (int64_t k = 0; k < channels * 9; ++k) {
        expected[i] += double{x[corner + (k / 9 * side + k / 3 % 3) * side + k % 3]} *
                       w[i / pixels % filters * channels * 9 + k];
      }
    }
    on_each_target([&](const tn::Device& device) {
      const tn::Graph graph;
      const tn::Value y =
          conv(constant(graph, device, tn::f32, {2, channels, side, side}, x),
               constant(graph, device, tn::f32, {filters, channels, 3, 3}, w), {.stride = stride});
      EXPECT_LT(error_of(evaluate(y, device), expected), 1e-6) << "stride " << stride;
    });
  }
}

TEST(CpuMatmul, TransposedActivationsOfAnyLength) {
  constexpr int64_t batch = 6, depth = 20, columns = 33;
  const tn::Device device = tn::Device::open("cpu");
  const Floats w = random_floats(columns * depth, 2);
  const tn::Graph graph;
  const tn::Value input = graph.input("x", tn::f32, {batch, depth, graph.symbol("rows", 9)});
  graph.output("y",
               linear(transpose(input), constant(graph, device, tn::f32, {columns, depth}, w)));
  const tn::Plan plan(graph, device);
  for (const int64_t rows : {9, 1, 2}) {
    const Floats x = random_floats(batch * rows * depth, 1);
    Floats stored(x.size());
    for (int64_t i = 0; i < std::ssize(x); ++i)
      stored[(i / (rows * depth) * depth + i % depth) * rows + i / depth % rows] = x[i];
    const tn::Results results =
        plan.run({{"x", tn::Tensor(device, tn::f32, {batch, depth, rows}, stored)}});
    EXPECT_LT(error_of(results["y"].read<float>(), linear_reference(x, w, depth)), 1e-6)
        << rows << " rows";
  }
}

TEST(CpuMatmul, ExpertsInAnyOrder) {
  constexpr int64_t experts = 9, columns = 40, depth = 256;
  const RandomBlocks weights(tn::q4_k, experts * columns * depth);
  for (const int64_t tokens : {1, 3, 250}) {
    const Floats x = exact_activations(tokens * depth);
    std::vector<int32_t> ids;
    Doubles expected;
    for (int64_t i = 0; i < 2 * tokens; ++i) {
      ids.push_back(i % 2 == 0 ? 4 : static_cast<int32_t>(i * 7 % experts));
      const Doubles row = linear_reference(
          std::span(x).subspan(i / 2 * depth, depth),
          std::span(weights.values).subspan(ids.back() * columns * depth, columns * depth), depth);
      expected.insert(expected.end(), row.begin(), row.end());
    }
    for (const auto& [target, device] : all_targets()) {
      const tn::Graph graph;
      const tn::Value y = matmul_indexed(
          constant(graph, device, tn::f32, {tokens, 1, depth}, x),
          constant(graph, device, tn::q4_k, {experts, columns, depth}, weights.bytes),
          constant(graph, device, tn::i32, {tokens, 2}, ids));
      EXPECT_LT(error_of(evaluate(y, device), expected), exact_tolerance(target, tokens))
          << tokens << " tokens on " << target;
    }
  }
}

}  // namespace
}  // namespace tenon::cpu_tests
