// Where the GPU's products promise more than the conformance suite asks of every backend.
#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

using Precision = OnGpu;

// As in GPT-2, a few channels are huge, and their weights nothing. Eight bits with a scale for
// each 32 activations would round all their neighbours to zero.
TEST_F(Precision, OutliersDoNotDrownTheirNeighbours) {
  constexpr int64_t columns = 40, depth = 768;
  std::minstd_rand random(1);
  std::vector<float> x(16 * depth), w(columns * depth);
  for (auto* values : {&x, &w})
    std::ranges::generate(*values,
                          [&] { return std::uniform_real_distribution(-1.f, 1.f)(random); });
  // Equal neighbours all round the same way.
  std::fill_n(x.begin(), 64, 0.7f);
  std::fill_n(x.begin() + depth / 4, 64, 0.7f);
  for (size_t at = 36; at < x.size(); at += depth / 4) x[at] = 300.7f;
  for (size_t at = 36; at < w.size(); at += depth / 4) w[at] = 0;

  for (const tn::Type type : {tn::q4_0, tn::q8_0, tn::q6_k}) {
    const tn::Graph encoding;
    const tn::Value blocks =
        quantize(encoding.constant(tn::Constant(device, tn::f32, {columns, depth}, w)), type);
    encoding.output("blocks", blocks);
    encoding.output("values", cast(blocks, tn::f32));
    const auto encoded = tn::compute(encoding, device);
    const std::vector<float> values = encoded["values"].read<float>();
    const tn::Constant weights(device, type, {columns, depth}, encoded["blocks"].read<uint8_t>());

    for (const int64_t rows : {1, 2, 4, 16}) {
      const tn::Graph graph;
      const tn::Constant some(device, tn::f32, {rows, depth}, std::span(x).first(rows * depth));
      graph.output("y", linear(graph.constant(some), graph.constant(weights)));
      const std::vector<float> y = tn::compute(graph, device)["y"].read<float>();
      double error = 0, size = 0;
      for (int64_t i = 0; i < rows * columns; ++i) {
        const float* row = &x[i / columns * depth];
        const double exact =
            std::inner_product(row, row + depth, &values[i % columns * depth], 0.0);
        error += std::pow(y[i] - exact, 2), size += exact * exact;
      }
      EXPECT_LT(std::sqrt(error / size), 5e-3) << rows << " rows by " << tn::type_name(type);
    }
  }
}

// The depth is split into slices, the last of which reach past its end.
TEST_F(Precision, AnInfiniteWeightGivesInfinity) {
  constexpr int64_t rows = 16, columns = 64, depth = 1160;
  std::vector<uint16_t> w(columns * depth, 0x3c00);  // ones
  w.back() = 0x7c00;
  const tn::Graph graph;
  graph.output("y", linear(graph.constant(tn::Constant(device, tn::f32, {rows, depth},
                                                       std::vector<float>(rows * depth, 1))),
                           graph.constant(tn::Constant(device, tn::f16, {columns, depth}, w))));
  const std::vector<float> y = tn::compute(graph, device)["y"].read<float>();
  for (int64_t i = 0; i < rows * columns; ++i)
    ASSERT_EQ(y[i], i % columns == columns - 1 ? INFINITY : depth);
}

}  // namespace
}  // namespace tenon::test
