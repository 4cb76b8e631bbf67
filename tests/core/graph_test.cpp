// Building graphs, and looking into them.
#include "tests/core/support.h"

namespace {

using Graphs = Machine;

std::string ops_of(const tn::Graph& graph) {
  std::string text;
  for (const tn::Value value : graph.values()) {
    if (value.op() != TN_OP_INPUT) text += std::string(tn_op_name(value.op())) + " ";
  }
  return text;
}

TEST_F(Graphs, APrecomputedValueIsAConstant) {
  for (const tn::Device& device : {cpu, gpu}) {
    const tn::Graph graph;
    const tn::Value w = graph.constant(tn::Constant(cpu, tn::f32, {2, 2}, Floats{1, 2, 3, 4}));
    const tn::Value folded = precompute(sum(slice(scale(w, 2, 1), 1, 1), 1) * sum(w), device);
    EXPECT_EQ(folded.op(), TN_OP_CONSTANT);
    graph.output("y", graph.input("x", tn::f32, {2}) + folded);
    const tn::Plan plan(graph, device);
    EXPECT_EQ(plan.info().constant_bytes, 8U);
    EXPECT_EQ(plan.run({{"x", row(device, {1, 2})}})["y"].read<float>(), Floats({51, 92}));
  }
}

TEST_F(Graphs, WeightsCanBeQuantisedAheadOfTheRuns) {
  const tn::Graph graph;
  const tn::Value w = precompute(cast(graph.fill(tn::f32, {1, 32}, 127), tn::q8_0), cpu);
  EXPECT_EQ(w.type(), tn::q8_0);
  graph.output("y", cast(precompute(w, cpu), tn::f32));
  EXPECT_EQ(tn::compute(graph, cpu)["y"].read<float>(), Floats(32, 127));
}

TEST_F(Graphs, WhatOnlyARunKnowsCannotBePrecomputed) {
  const tn::Graph graph;
  const tn::Dim n = graph.symbol("n", 4);
  EXPECT_INVALID("input 'x'", precompute(-graph.input("x", tn::f32, {2}), cpu));
  EXPECT_INVALID("state 's'", precompute(-graph.state("s", row(cpu, {1})), cpu));
  EXPECT_INVALID("a symbol", precompute(sum(graph.arange(tn::f32, n)), cpu));
  EXPECT_INVALID("a symbol", precompute(narrow(graph.arange(tn::f32, 8), 0, n, 2), cpu));
  EXPECT_FAILS(TN_OUT_OF_RANGE, "tn_precompute",
               precompute(gather(graph.arange(tn::f32, 2), graph.fill(tn::i32, {1}, 2)), cpu));
}

TEST_F(Graphs, ValuesHaveNamesSizesAndAnOrder) {
  const tn::Graph graph;
  const std::string long_name(10000, 'n');
  const tn::Value x = graph.input("x", tn::f16, {graph.symbol("n", 10), 4});
  const tn::Value y = relu(x).named("old").named(long_name);
  exp(y).named(long_name);
  graph.output("y", y);
  EXPECT_EQ(ops_of(graph), "relu exp output ");
  EXPECT_EQ(graph.find(long_name).get(), y.get());
  EXPECT_FALSE(graph.find("old"));
  EXPECT_EQ(x.named("other").name(), "x");
  EXPECT_EQ(y.inputs()[0].get(), x.get());
  EXPECT_EQ(y.elements(), 40);
  EXPECT_EQ(y.bytes(), 80U);
  EXPECT_EQ(graph.bound(y.dim(0)), 10);
  EXPECT_EQ(graph.memory().value_bytes, 4 * 80U);
  EXPECT_GT(graph.memory().own_bytes, 20000U);
  EXPECT_INVALID("already has", graph.output("n", y));
  EXPECT_INVALID("needs a name", graph.input("", tn::f32, {}));
}

TEST_F(Graphs, AnErrorNamesTheOpAndShapesAndLeavesTheGraphUsable) {
  const tn::Graph graph;
  const tn::Value a = graph.fill(tn::f32, {4, 3}, 1);
  EXPECT_INVALID("tn_matmul: the inner sizes 3 and 2 differ (given F32 [4,3], F32 [2,5])",
                 matmul(a, graph.fill(tn::f32, {2, 5}, 1)));
  EXPECT_INVALID("NULL", a + tn::Value());
  EXPECT_INVALID("empty value", tn::Value() + a);
  const tn::Graph other;
  EXPECT_INVALID("different graphs", a + other.fill(tn::f32, {}, 1));
  graph.output("y", sum(a));
  EXPECT_EQ(tn::compute(graph, cpu)["y"].read<float>(), Floats{12});
}

TEST_F(Graphs, ComposedOpsBecomeTheNodesThatPluginsKnow) {
  const tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {4});
  const tn::Value q = graph.input("q", tn::f32, {5, 2, 16});
  linear(x, graph.input("w", tn::f16, {3, 4}));
  sum(q, 1);
  sum(q, 1, true);
  const tn_value_info node = attention(q, q, q).inputs()[0].info();
  EXPECT_EQ(
      ops_of(graph),
      "permute reshape matmul reshape sum reshape sum reshape reshape reshape attention reshape ");
  ASSERT_EQ(node.attr_count, 6U);
  EXPECT_EQ(node.attrs[0].tag, TN_ATTR_SCALE);
  EXPECT_EQ(node.attrs[0].real, 0.25);
}

TEST_F(Graphs, NumbersTakeTheTypeBesideThem) {
  const tn::Graph graph;
  const tn::Value half = graph.arange(tn::f16, 2, 1);
  const tn::Value whole = graph.arange(tn::i32, 2, 7);
  EXPECT_EQ((1 / half).type(), tn::f16);
  EXPECT_INVALID("I32 cannot hold the number 0.5", whole * 0.5);
  graph.output("a", cast(half / 131072 * 65536, tn::f32));  // F16 cannot hold these numbers
  graph.output("b", where(whole > 7, 10 - whole / 2, -1));
  const tn::Results results = tn::compute(graph, cpu);
  EXPECT_EQ(results["a"].read<float>(), Floats({0.5, 1}));
  EXPECT_EQ(results["b"].read<int32_t>(), Ints({-1, 6}));
}

TEST_F(Graphs, SymbolsHaveArithmeticOfTheirOwn) {
  const tn::Graph graph, other;
  const tn::Dim n = graph.symbol("n", 8);
  const tn::Dim m = graph.symbol("m", 4);
  const tn::Value x = graph.input("x", tn::f32, {n, 6});
  EXPECT_EQ(reshape(x, {-1, 2}).dim(0), graph.dim_mul(n, 3));
  EXPECT_EQ(tn::concat({x, x}, 0).dim(0), graph.dim_add(n, n));
  EXPECT_EQ(graph.dim_sub(graph.dim_add(n, m), m), n);
  for (const tn::Dim wrong : {n + 1, n - 1, other.symbol("n", 8)}) {
    EXPECT_INVALID("tn_dim_add", graph.fill(tn::f32, {wrong}, 0));
  }
  EXPECT_INVALID("at least 1", graph.symbol("zero", 0));
  EXPECT_INVALID("64 bits", graph.dim_mul(n, INT64_MAX / 2));
  EXPECT_INVALID("do not broadcast", x + graph.fill(tn::f32, {m, 6}, 0));
}

TEST_F(Graphs, ProductsOfSizesStopGrowing) {
  for (const int symbols : {1, 12}) {
    const tn::Graph graph;
    tn::Dim size = 0;
    for (int i = 0; i < symbols; ++i)
      size = graph.dim_add(size, graph.symbol("n" + std::to_string(i), 1));
    const auto square = [&] {
      for (int i = 0; i < 40; ++i) size = graph.dim_mul(size, size);
    };
    EXPECT_TRUE(fails_with(square, TN_UNSUPPORTED, "at most 4096 terms"));
  }
}

TEST_F(Graphs, ASupersededVersionOfStateCannotBeUsed) {
  const tn::Graph graph;
  const tn::Tensor tensor = counting(cpu, {2, 4});
  const tn::Value old = graph.state("cache", tensor);
  const tn::Value window = transpose(slice(old, 0, 1));
  const tn::Value copy = contiguous(old);
  EXPECT_INVALID("not a view", assign(window, graph.fill(tn::f32, {}, 0)));
  EXPECT_INVALID("only state", assign(copy, old));
  const tn::Value next = assign(old, old + 1);
  EXPECT_INVALID("state 'cache'", -old);
  EXPECT_INVALID("after the write", graph.output("window", window));
  EXPECT_INVALID("after the write", assign(old, copy));
  EXPECT_INVALID("overlap itself", assign_view(next, copy, {1, 1}));
  graph.output("change", sum(next - copy));
  EXPECT_EQ(tn::compute(graph, cpu)["change"].read<float>(), Floats{8});
}

TEST_F(Graphs, StateIsWholeAndAddedOnce) {
  const tn::Graph graph;
  const tn::Buffer buffer(cpu, 64);
  const auto piece = [&](uint64_t offset, int64_t count) {
    return tn::Tensor::view(buffer, offset, tn::f32, {count});
  };
  graph.state("a", piece(16, 8));
  graph.state(piece(0, 4));
  EXPECT_INVALID("as state 'a'", graph.state(piece(16, 8)));
  EXPECT_INVALID("as state 'a'", graph.state(piece(32, 8)));
  EXPECT_INVALID("aligned", graph.state(piece(52, 1)));
  EXPECT_INVALID("contiguous", graph.state(tn::Tensor::view(buffer, 48, tn::f32, {2}, {2})));
  graph.state(piece(48, 4));
}

TEST_F(Graphs, ACustomOpsObjectLastsAsLongAsItIsNeeded) {
  int releases = 0;
  tn_custom_op op{sizeof op, tn::f32, 0, nullptr, cpu.get(), &releases, [](void* count) {
                    ++*static_cast<int*>(count);
                  }};
  {
    const tn::Graph graph;
    graph.output("y", graph.custom(op, {}));
    EXPECT_FAILS(TN_UNSUPPORTED, "belongs to cpu", tn::Plan(graph, gpu));
    op.rank = 9;
    EXPECT_INVALID("rank 9", graph.custom(op, {}));
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
}

TEST_F(Graphs, LongChainsOfOpsAndOfViewsNeedNoStack) {
  const tn::Graph graph;
  tn::Value x = graph.input("x", tn::f32, {2});
  for (int i = 0; i < 50000; ++i) x = reshape(x, {2});
  for (int i = 0; i < 50001; ++i) x = -x;
  graph.output("y", x);
  EXPECT_EQ(tn::compute(graph, example, {{"x", row(cpu, {1, 2})}})["y"].read<float>(),
            Floats({-1, -2}));
}

}  // namespace
