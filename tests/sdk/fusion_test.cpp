// What the compiler joins, and how much memory it needs. The conformance suite checks the values.
#include <gtest/gtest.h>

#include <tenon/tenon.hpp>

namespace {

class Fusing : public testing::Test {
 protected:
  tn::Value weights(tn::Type type, int64_t rows, int64_t columns) const {
    const int64_t bytes = rows * columns / tn_type_block_size(type) * tn_type_block_bytes(type);
    return graph.constant(
        tn::Constant(cpu, type, {rows, columns}, std::vector<char>(bytes).data(), bytes));
  }

  tn::Value state(tn::Type type, tn::Dims shape) const {
    return graph.state(tn::Tensor::zeros(cpu, type, shape));
  }

  tn::Value layer(tn::Value x, tn::Value positions, bool halves) const {
    const auto heads = [&](tn::Value from, tn::Type type, int64_t count) {
      return reshape(linear(from, weights(type, count * 64, 256)) + weights(tn::f32, 1, count * 64),
                     {tokens, count, 64});
    };
    const auto cached = [&](tn::Value rows) {
      return write_rows(state(tn::f16, {128, 2, 64}), positions, rows);
    };
    const tn::Value normed = rms_norm(x, -1, 1e-5) * weights(tn::f32, 1, 256);
    const tn::Value queries = rope(heads(normed, tn::q4_k, 4), positions, {.halves = halves});
    const tn::Value keys = cached(rope(heads(normed, tn::q4_k, 2), positions, {.halves = halves}));
    const tn::Value mixed =
        attention(queries, keys, cached(heads(normed, tn::q6_k, 2)), {.causal = true});
    const tn::Value h = x + linear(reshape(mixed, {tokens, 256}), weights(tn::q4_k, 256, 256));
    const tn::Value inner = rms_norm(h, -1, 1e-5) * weights(tn::f32, 1, 256);
    const tn::Value gate = silu(linear(inner, weights(tn::q4_k, 512, 256)));
    return h +
           linear(gate * linear(inner, weights(tn::q4_k, 512, 256)), weights(tn::q6_k, 256, 512));
  }

  tn_plan_info planned(bool fusion = true) const {
    return tn::Plan(graph, cpu, {.fusion = fusion}).info();
  }

  tn::Device cpu = tn::Device::open("cpu");
  tn::Graph graph;
  tn::Dim tokens = graph.symbol("tokens", 32);
};

TEST_F(Fusing, ATransformerLayerIsFiveGroups) {
  const tn::Value positions = graph.input("positions", tn::i32, {tokens});
  tn::Value x = graph.input("x", tn::f32, {tokens, 256});
  for (const bool halves : {false, true, false, true}) x = layer(x, positions, halves);
  graph.output("y", x);
  const uint64_t rope_tables = 2;
  EXPECT_EQ(planned().groups, 4 * 5 + rope_tables);
  EXPECT_GT(planned(false).groups, 4 * 20);
}

TEST_F(Fusing, AChainThroughViewsIsOneGroup) {
  const tn::Value x = graph.input("x", tn::f32, {tokens, 64});
  const tn::Value shared =
      transpose(reshape(x * 0.5 + graph.input("bias", tn::f32, {64}), {tokens, 8, 8}));
  graph.output("y", cast(shared * sigmoid(shared), tn::f16));
  EXPECT_EQ(planned().groups, 1);
}

TEST_F(Fusing, ANormWrittenOutJoinsTheProductThatReadsIt) {
  const tn::Value x = graph.input("x", tn::f32, {tokens, 64});
  graph.output("y", linear(x / sqrt(sum(x * x, -1, true)), weights(tn::f32, 64, 64)));
  EXPECT_EQ(planned().groups, 1);
}

TEST_F(Fusing, EqualValuesAreComputedOnce) {
  const tn::Value x = graph.input("x", tn::f32, {tokens, 64});
  graph.output("y", cumsum(x) + cumsum(x));
  EXPECT_EQ(planned().groups, 2);
}

TEST_F(Fusing, AProductDoesNotOverwriteItsOwnOperand) {
  const tn::Value vector = state(tn::f32, {1, 64});
  assign(vector, linear(vector, weights(tn::f32, 64, 64)));
  EXPECT_EQ(planned().groups, 2);
}

TEST_F(Fusing, TheArenaHoldsOnlyWhatIsAliveTogether) {
  tn::Value x = graph.input("x", tn::f32, {tokens, 64});
  for (int i = 0; i < 50; ++i) x = cumsum(x);
  graph.output("y", x);
  EXPECT_EQ(planned().arena_bytes, 2 * 32 * 64 * sizeof(float));
}

}  // namespace
