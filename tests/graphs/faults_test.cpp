// Faults that users of other tensor libraries have met, each with its right result.
#include <gmock/gmock.h>
#include <malloc.h>

#include <cmath>
#include <numeric>
#include <thread>

#include "apps/conform/cases/data.h"
#include "tests/graphs/devices.h"

namespace tenon::conform {
namespace {

using Floats = std::vector<float>;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;

class KnownFaults : public OnEachDevice {
 protected:
  tn::Tensor tensor(tn::Dims shape, const Floats& values) const {
    return {device, tn::f32, shape, values};
  }
  tn::Tensor filled(tn::Dims shape, float value) const {
    return tensor(shape, Floats(product({shape.data(), shape.size()}), value));
  }

  // Runs `op` once on one input.
  Floats apply(const tn::Tensor& x, const std::function<tn::Value(tn::Value)>& op) const {
    const tn::Graph graph;
    graph.output("y", cast(op(graph.input("x", x.type(), x.shape())), tn::f32));
    return compute(graph, device, {{"x", x}})["y"].read<float>();
  }

  tn::Value constant(tn::Value beside, tn_type type, tn::Dims shape, const Data& data) const {
    Random random("constant");
    const Bytes bytes = draw_bytes(type, product({shape.data(), shape.size()}), data, random);
    return beside.graph().constant(tn::Constant(device, type, shape, bytes));
  }
};

Floats from_zero(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

TEST_P(KnownFaults, SumOfATranspose) {
  Floats rows = from_zero(256 * 33);
  for (float& value : rows) value = std::floor(value / 33);
  EXPECT_THAT(apply(tensor({256, 33}, rows), [](tn::Value x) { return sum(transpose(x)); }),
              ElementsAre(1077120));
}

TEST_P(KnownFaults, ColumnsTimesOneElement) {
  const auto doubled = [&](tn::Value x) {
    return slice(x, 1, 0, 2) * constant(x, tn::f32, {1}, exactly({2}));
  };
  EXPECT_THAT(apply(tensor({3, 4}, from_zero(12)), doubled), ElementsAre(0, 2, 8, 10, 16, 18));
}

// In bytes, since F32 would take 17 GB.
TEST_P(KnownFaults, MoreThanTwoToThe31Elements) {
  constexpr int64_t rows = 8193;
  constexpr int64_t columns = 262144;
  if (device.info().memory_bytes < 4 * rows * columns) GTEST_SKIP() << "too little memory";
  const tn::Tensor ones(device, tn::i8, {rows, columns});
  ones.buffer().fill(0, 1, ones.bytes());
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::i8, {rows, columns});
  graph.output("y", x + constant(x, tn::i8, {columns}, exactly({2})));
  const tn::Tensor y = compute(graph, device, {{"x", ones}})["y"];
  const Bytes threes(columns, 3);
  Bytes row(columns);
  for (int64_t i = 0; i < rows; ++i) {
    y.read(i * columns, row.data(), columns);
    ASSERT_TRUE(row == threes) << "row " << i;
  }
}

TEST_P(KnownFaults, ALongAxisInAnyPlace) {
  constexpr int64_t size = 65537;
  for (const int32_t axis : {0, 1, 2}) {
    tn::Shape shape{2, 2, 2};
    shape[axis] = size;
    const tn::Tensor ones = filled(shape, 1);
    const auto expect_all = [&](float value, const std::function<tn::Value(tn::Value)>& op) {
      const Floats y = apply(ones, op);
      EXPECT_TRUE(y == Floats(y.size(), value)) << "axis " << axis << ", expecting " << value;
    };
    expect_all(-1, [](tn::Value x) { return -transpose(x, 0, 2); });
    expect_all(size, [&](tn::Value x) { return sum(x, axis); });
    expect_all(size, [&](tn::Value x) { return slice(cumsum(x, axis), axis, -1); });
    expect_all(size - 1, [&](tn::Value x) { return slice(argsort(x, axis), axis, -1); });
    expect_all(0.5, [&](tn::Value x) { return softmax(x, (axis + 1) % 3); });
    expect_all(1, [](tn::Value x) { return tn::concat({x, x}, 1); });
  }
}

TEST_P(KnownFaults, ALongConvolution) {
  const auto smooth = [&](tn::Value x) {
    return conv(x, constant(x, tn::f32, {1, 1, 3}, exactly({1})));
  };
  EXPECT_TRUE(apply(filled({1, 1, 176002}, 1), smooth) == Floats(176000, 3));
}

TEST_P(KnownFaults, ActivationsBeyondF16) {
  const auto project = [&](tn::Value x) {
    return linear(x, constant(x, tn::f16, {32, 256}, exactly({1.0 / 256})));
  };
  for (const int64_t rows : {1, 63, 64, 512}) {
    EXPECT_THAT(apply(filled({rows, 256}, 1e5), project), Each(FloatNear(1e5, 500))) << rows;
  }
}

TEST_P(KnownFaults, AFullyMaskedQuery) {
  for (const tn_type cache : {tn::f32, tn::f16}) {
    const Floats y = apply(filled({3, 1, 64}, 0), [&](tn::Value q) {
      return attention(q, constant(q, cache, {4096, 1, 64}, exactly({0})),
                       constant(q, cache, {4096, 1, 64}, exactly({100})),
                       {.mask = constant(q, tn::f32, {3, 1}, exactly({0, -HUGE_VAL, 0}))});
    });
    for (size_t i = 0; i < y.size(); ++i) ASSERT_NEAR(y[i], i / 64 == 1 ? 0 : 100, 1e-3) << i;
  }
}

TEST_P(KnownFaults, InputsAndOutputsAreNotReused) {
  const tn::Graph graph;
  const tn::Value a = graph.input("a", tn::f32, {4});
  const tn::Value r = 2 * a;
  graph.output("r", r);
  graph.output("sum", sum(r - a));
  const tn::Plan plan(graph, device);
  const tn::Tensor input = tensor({4}, {1, 2, 3, 4});
  for (int run = 0; run < 2; ++run) {
    const tn::Results results = plan.run({{"a", input}});
    EXPECT_THAT(input.read<float>(), ElementsAre(1, 2, 3, 4));
    EXPECT_THAT(results["r"].read<float>(), ElementsAre(2, 4, 6, 8));
    EXPECT_THAT(results["sum"].read<float>(), ElementsAre(10));
  }
}

// Two kernels, so that a backend has something to record and replay.
TEST_P(KnownFaults, NoStaleReplay) {
  const tn::Tensor numbers = tensor({64}, from_zero(64));
  const tn::Tensor y(device, tn::f32, {});
  for (const double factor : {1.0, 3.0}) {
    const tn::Graph graph;
    graph.output("y",
                 max(cumsum(scale(graph.input("x", tn::f32, {graph.symbol("n", 16)}), factor))));
    const tn::Plan plan(graph, device);
    for (const int64_t first : {0, 4, 0}) {
      for (const int64_t stride : {1, 2}) {
        for (const int64_t n : {16, 3, 16}) {
          const auto x = tn::Tensor::view(numbers.buffer(), 4 * first, tn::f32, {n}, {stride});
          plan.run({{"x", x}, {"y", y}});
          const int64_t total = n * first + stride * n * (n - 1) / 2;
          ASSERT_EQ(y.read<float>()[0], factor * static_cast<double>(total));
        }
      }
    }
  }
}

TEST_P(KnownFaults, TheSameBitsEveryTime) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {4096});
  graph.output("y", linear(x, constant(x, tn::q4_k, {4096, 4096}, normal(0.02))));
  const tn::Plan plan(graph, device);
  Random random("x");
  const tn::Tensor input(device, tn::f32, {4096}, draw_bytes(tn::f32, 4096, normal(), random));
  const Bytes first = plan.run({{"x", input}})["y"].read<uint8_t>();
  EXPECT_GT(root_mean_square(decode(tn::f32, first)), 0.5);
  for (int run = 1; run < 100; ++run) {
    ASSERT_TRUE(plan.run({{"x", input}})["y"].read<uint8_t>() == first) << run;
  }
}

TEST_P(KnownFaults, AShapeErrorLeavesTheGraphUsable) {
  const Floats y = apply(filled({4, 3}, 1), [](tn::Value a) {
    const tn::Value b = a.graph().fill(tn::f32, {2, 5}, 1);
    EXPECT_THAT([&] { matmul(a, b); },
                testing::ThrowsMessage<tn::Error>(testing::ContainsRegex("matmul.*4, ?3.*2, ?5")));
    return matmul(a, transpose(a));
  });
  EXPECT_EQ(y, Floats(16, 3));
}

size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_P(KnownFaults, OutOfMemoryIsAnErrorThatPasses) {
  const tn::Tensor ones = filled({4}, 1);
  const auto too_large = [](tn::Value x) {
    return max(cumsum(broadcast(x, {1 << 22, 1 << 22, 4}), 0));
  };
  size_t heap = 0;
  for (int attempt = 0; attempt < 30; ++attempt) {
    EXPECT_THAT([&] { apply(ones, too_large); }, testing::Throws<tn::Error>(testing::Property(
                                                     &tn::Error::status, TN_OUT_OF_MEMORY)));
    EXPECT_THAT(apply(ones, [](tn::Value x) { return x + x; }), Each(2));
    if (attempt == 9) heap = heap_in_use();
  }
  EXPECT_LE(heap_in_use(), heap + (64 << 10));
}

tn::Value chain_of(tn::Value x, int ops) {
  const tn::Value step = x;
  for (int i = 0; i < ops; ++i) x += step;
  return x;
}

TEST_P(KnownFaults, AChainOf100000Ops) {
  EXPECT_THAT(apply(tensor({2}, {1, -2}), [](tn::Value x) { return chain_of(x, 100000); }),
              ElementsAre(100001, -200002));
}

TEST(KnownFaultsOfGraphs, BuildingAndDroppingKeepsMemoryFlat) {
  size_t heap = 0;
  for (int round = 0; round < 10000; ++round) {
    const tn::Graph graph;
    tn_value* x = graph.input("x", tn::f32, {4}).get();
    for (int op = 0; op < 1000; ++op) x = tn_neg(x);
    ASSERT_NE(x, nullptr);
    if (round == 10) heap = heap_in_use();
    if (round == 9999) {
      EXPECT_LE(heap_in_use(), heap + 4096);
    }
  }
}

TEST_P(KnownFaults, ThreadsGetTheResultsOfASerialRun) {
  const auto work = [&](int id) {
    return apply(tensor({64, 96}, from_zero(64 * 96)), [&](tn::Value x) {
      return softmax(linear(sin(x), constant(x, tn::q8_0, {200, 96}, normal(0.1 * (id + 1)))));
    });
  };
  const std::array serial{work(0), work(1), work(2), work(3)};
  const std::jthread churn([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const tn::Stream stream(device);
      tn::Buffer(device, 1 << 16, {.stream = stream}).fill(0, 1, 1 << 16, stream);
    }
  });
  std::array<std::jthread, 4> workers;
  for (int id = 0; id < 4; ++id) {
    workers[id] = std::jthread([&, id] {
      for (int round = 0; round < 25; ++round) EXPECT_TRUE(work(id) == serial[id]);
    });
  }
}

// The reference holds integers in float64, so the suite stays below 2^53.
TEST_P(KnownFaults, LargeIntegersAreExactAndWrap) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::i64, {3});
  graph.output("less", x - 1);
  graph.output("negated", x / -1);
  graph.output("sum", sum(x));
  graph.output("order", argsort(x));
  const tn::Tensor input(device, tn::i64, {3}, std::array{INT64_MAX, INT64_MAX - 1, INT64_MIN});
  const tn::Results y = compute(graph, device, {{"x", input}});
  EXPECT_THAT(y["less"].read<int64_t>(), ElementsAre(INT64_MAX - 1, INT64_MAX - 2, INT64_MAX));
  EXPECT_THAT(y["negated"].read<int64_t>(), ElementsAre(-INT64_MAX, 1 - INT64_MAX, INT64_MIN));
  EXPECT_THAT(y["sum"].read<int64_t>(), ElementsAre(INT64_MAX - 2));
  EXPECT_THAT(y["order"].read<int32_t>(), ElementsAre(2, 1, 0));
}

TN_TEST_ON_EACH_DEVICE(KnownFaults);

}  // namespace
}  // namespace tenon::conform
