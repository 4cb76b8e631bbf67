#include <numeric>

#include "tests/cpu/support.h"

namespace tenon::cpu_tests {
namespace {

// Whole rows in a tile, rows in several sweeps, and rows that threads share; and each across
// memory.
TEST(CpuPrograms, SoftmaxAlongEitherAxis) {
  for (const tn::Shape& shape :
       {tn::Shape{3000, 5}, {70, 1100}, {2, 17000}, {1, 150001}, {40003, 3}}) {
    const Floats x = random_floats(shape[0] * shape[1], 1);
    for (const int axis : {0, 1}) {
      SCOPED_TRACE(cat(shape[0], " by ", shape[1], ", axis ", axis));
      const auto line = [&](size_t i) { return axis == 1 ? i / shape[1] : i % shape[1]; };
      Doubles totals(shape[1 - axis]), expected(x.size());
      for (size_t i = 0; i < x.size(); ++i) totals[line(i)] += expected[i] = std::exp(double{x[i]});
      for (size_t i = 0; i < x.size(); ++i) expected[i] /= totals[line(i)];
      on_each_target([&](const tn::Device& device) {
        const tn::Graph graph;
        EXPECT_LT(
            error_of(evaluate(softmax(constant(graph, device, tn::f32, shape, x), axis), device),
                     expected),
            1e-6);
      });
    }
  }
}

TEST(CpuPrograms, LongSumsKeepTheirDigits) {
  on_each_target([](const tn::Device& device) {
    const tn::Graph graph;
    constexpr double expected = 3e7 * double{0.1F};
    EXPECT_NEAR(evaluate(sum(graph.fill(tn::f32, {30000000}, 0.1)), device)[0], expected,
                expected * 1e-6);
  });
}

TEST(CpuPrograms, TransposesOfRaggedAndLargeMatrices) {
  // The last is large enough to be written past the cache.
  for (const tn::Shape& shape : {tn::Shape{7, 130}, {67, 129}, {2900, 2901}}) {
    Floats x(shape[0] * shape[1]), expected(x.size());
    std::iota(x.begin(), x.end(), 0.0F);
    for (size_t i = 0; i < x.size(); ++i) expected[i % shape[1] * shape[0] + i / shape[1]] = x[i];
    on_each_target([&](const tn::Device& device) {
      const tn::Graph graph;
      const tn::Tensor input = tn::Tensor::wrap(device, x.data(), tn::f32, shape);
      EXPECT_TRUE(evaluate(transpose(graph.input("x", tn::f32, shape)), device, {{"x", input}}) ==
                  expected);
    });
  }
}

// Rows of an odd length start anywhere in a cache line.
TEST(CpuPrograms, LargeOutputsOfEachWidthBypassTheCache) {
  constexpr int64_t rows = 2500, columns = 3001;
  Floats x(rows * columns), row(columns);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i % 101);
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(i % 97);
  on_each_target([&](const tn::Device& device) {
    const tn::Tensor input = tn::Tensor::wrap(device, x.data(), tn::f32, {rows, columns});
    for (const tn::Type type : {tn::f32, tn::f16}) {
      const tn::Graph graph;
      const tn::Value bias = constant(graph, device, tn::f32, {columns}, row);
      graph.output("y", cast(graph.input("x", tn::f32, {rows, columns}) + bias, type));
      const tn::Tensor y = tn::compute(graph, device, {{"x", input}})["y"];
      const std::vector<u16> halves = type == tn::f16 ? y.read<u16>() : std::vector<u16>();
      const Floats floats = type == tn::f32 ? y.read<float>() : Floats();
      int64_t wrong = 0;
      for (size_t i = 0; i < x.size(); ++i)
        wrong += (type == tn::f16 ? from_f16(halves[i]) : floats[i]) != x[i] + row[i % columns];
      EXPECT_EQ(wrong, 0) << tn::type_name(type);
    }
  });
}

TEST(CpuPrograms, EveryHalfConvertsBothWays) {
  std::vector<u16> halves(65536);
  std::iota(halves.begin(), halves.end(), 0);
  on_each_target([&](const tn::Device& device) {
    const tn::Graph graph;
    const tn::Value wide = cast(constant(graph, device, tn::f16, {65536}, halves), tn::f32);
    graph.output("wide", wide);
    graph.output("narrow", cast(wide * 1.7, tn::f16));
    const tn::Results results = tn::compute(graph, device);
    const Floats found = results["wide"].read<float>();
    const std::vector<u16> narrow = results["narrow"].read<u16>();
    for (const u16 half : halves) {
      const float value = from_f16(half);
      if (std::isnan(value)) {
        ASSERT_TRUE(std::isnan(found[half]) && std::isnan(from_f16(narrow[half]))) << half;
      } else {
        ASSERT_EQ(bits_of(found[half]), bits_of(value)) << half;
        ASSERT_EQ(narrow[half], to_f16(value * 1.7F)) << half;
      }
    }
  });
}

TEST(CpuPrograms, FunctionsAreAccurateEverywhere) {
  struct Function {
    const char* name;
    tn::Value (*op)(tn::Value);
    double (*exact)(double);
    double floor;  // below which errors count as absolute
  };
  const Function functions[] = {
      {"exp", tn::exp, std::exp, 1e-30},
      {"log", tn::log, std::log, 1e-30},
      {"sin", tn::sin, std::sin, 0.1},
      {"cos", tn::cos, std::cos, 0.1},
      {"tanh", tn::tanh, std::tanh, 1e-30},
      {"erf", tn::erf, std::erf, 1e-30},
      {"sigmoid", tn::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-30},
      {"softplus", tn::softplus, [](double x) { return x > 99 ? x : std::log1p(std::exp(x)); },
       1e-30},
      {"gelu", tn::gelu, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2.0)); }, 1e-3},
      {"root", [](tn::Value x) { return pow(abs(x), 0.25); },
       [](double x) { return std::pow(std::abs(x), 0.25); }, 1e-30},
      {"cube", [](tn::Value x) { return pow(x, 3.0); }, [](double x) { return x * x * x; }, 1e-30}};
  Floats x{0, INFINITY, -INFINITY, NAN, 88.7F, 88.8F};
  for (u32 bits = 1; bits < 0x7f800000; bits += 200003)
    x.insert(x.end(), {float_from_bits(bits), -float_from_bits(bits)});
  on_each_target([&](const tn::Device& device) {
    for (const Function& function : functions) {
      const tn::Graph graph;
      const Floats found =
          evaluate(function.op(constant(graph, device, tn::f32, {std::ssize(x)}, x)), device);
      for (size_t i = 0; i < x.size(); ++i) {
        const double exact = function.exact(x[i]);
        ASSERT_THAT(found[i], testing::NanSensitiveFloatNear(
                                  exact, std::isfinite(static_cast<float>(exact))
                                             ? 2e-6 * std::max(std::abs(exact), function.floor)
                                             : 0))
            << function.name << " of " << x[i];
      }
    }
  });
}

}  // namespace
}  // namespace tenon::cpu_tests
