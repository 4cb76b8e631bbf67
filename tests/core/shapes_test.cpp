// Each op's rule for types and shapes. The expected shapes are NumPy's and PyTorch's.
#include "tests/core/support.h"

namespace {

class Shapes : public testing::Test {
 protected:
  tn::Value value(tn::Dims shape, tn::Type type = tn::f32) {
    return graph.input(std::to_string(inputs++), type, shape);
  }

  // Such as "F32 4 3", with a symbolic size as "<=" and its bound.
  std::string text(tn::Value x) const {
    std::string words = tn::type_name(x.type());
    for (const tn::Dim dim : x.shape())
      words += (dim < 0 ? " <=" : " ") + std::to_string(graph.bound(dim));
    return words;
  }

  tn::Graph graph;
  tn::Dim n = graph.symbol("n", 10);
  int inputs = 0;
};

#define EXPECT_SHAPE(expected, ...) EXPECT_EQ(text(__VA_ARGS__), expected)

TEST_F(Shapes, Views) {
  const tn::Value x = value({2, 3, 4});
  EXPECT_SHAPE("F32 4 6", reshape(x, {4, -1}));
  EXPECT_SHAPE("F32 4 2 3", permute(x, {-1, 0, 1}));
  EXPECT_SHAPE("F32 2 3 2", slice(x, 2, -100, 100, 3));
  EXPECT_SHAPE("F32 2 3 2", slice(x, 2, tn::to_end, 0, -2));
  EXPECT_SHAPE("F32 2 3 1", slice(x, 2, tn::to_end, tn::to_end, INT64_MIN));
  EXPECT_SHAPE("F32 2 0 4", slice(x, 1, 2, 1));
  EXPECT_SHAPE("F32 <=9", slice(value({n}), 0, 1));
  EXPECT_SHAPE("F32 1", slice(value({n}), 0, -1));
  EXPECT_SHAPE("F32 2 3 <=10", narrow(x, 2, 1, n));
  EXPECT_SHAPE("F32 5 5", view(x, {5, 5}, {-1, 4}, 4));
  EXPECT_SHAPE("F32 <=10 2 3 4", broadcast(x, {n, 2, 3, 4}));
  EXPECT_INVALID("has 25 elements, not 24", reshape(x, {5, 5}));
  EXPECT_INVALID("do not divide", reshape(x, {5, -1}));
  EXPECT_INVALID("do not divide", reshape(value({n}), {2, -1}));
  EXPECT_INVALID("only one", reshape(x, {-1, -1}));
  EXPECT_INVALID("repeated", permute(x, {0, 1, -2}));
  EXPECT_INVALID("no axis 3", transpose(x, 0, 3));
  EXPECT_INVALID("cannot be 0", slice(x, 0, 0, 1, 0));
  EXPECT_INVALID("steps of 1", slice(value({n}), 0, 0, 4, 2));
  EXPECT_INVALID("must end inside", slice(value({n}), 0, 0, 11));
  EXPECT_INVALID("must end inside", narrow(x, 2, 3, 2));
  EXPECT_INVALID("must start inside", view(x, {5}, {-1}, 3));
  EXPECT_INVALID("must end inside", view(x, {5}, {1}, 20));
  EXPECT_INVALID("does not broadcast", broadcast(x, {3, 4}));
}

TEST_F(Shapes, QuantisedViewsKeepWholeBlocks) {
  const tn::Value w = value({6, 64}, tn::q4_0);
  EXPECT_SHAPE("Q4_0 12 32", reshape(w, {-1, 32}));
  EXPECT_SHAPE("Q4_0 32 3", slice(slice(transpose(w), 0, 32), 1, 0, 6, 2));
  EXPECT_SHAPE("Q4_0 1 64 2 3", reshape(transpose(w), {1, 64, 2, 3}));
  EXPECT_SHAPE("Q4_0 3 32", view(w, {3, 32}, {128, 1}, 32));
  EXPECT_INVALID("split the blocks", reshape(w, {-1, 16}));
  EXPECT_INVALID("split the blocks", reshape(transpose(w), {6, 64}));
  EXPECT_INVALID("split the blocks", slice(w, 1, 16, 48));
  EXPECT_INVALID("split the blocks", slice(transpose(w), 0, 0, 64, 2));
  EXPECT_INVALID("split the blocks", view(w, {2, 32}, {48, 1}));
  EXPECT_INVALID("whole blocks", cast(value({32, 3}), tn::q8_0));
  EXPECT_INVALID("whole blocks", value({n}, tn::q8_0));
  EXPECT_INVALID("not Q4_0", w + w);
  EXPECT_INVALID("straight from", graph.output("w", w));
  graph.output("q", quantize(w, tn::q8_0, value({64})));
}

TEST_F(Shapes, Copies) {
  const tn::Value x = value({n, 3});
  EXPECT_SHAPE("F32 <=12 3", tn::concat({x, value({2, 3})}, 0));
  EXPECT_SHAPE("F32 <=11 8", pad(x, {1, 2}, {0, 3}));
  EXPECT_SHAPE("F32 <=20 0", repeat(x, {2, 0}));
  EXPECT_INVALID("only on axis 1", tn::concat({x, value({2, 3})}, 1));
  EXPECT_INVALID("one type", tn::concat({x, value({n, 3}, tn::f16)}, 1));
  EXPECT_INVALID("negative", pad(x, {0, -1}, {0, 0}));
  EXPECT_INVALID("overflows", repeat(x, {1LL << 30, 1LL << 30}));
  EXPECT_INVALID("U8 cannot hold", graph.fill(tn::u8, {}, 256));
  EXPECT_INVALID("cannot hold", graph.arange(tn::i32, 3, 0, 0.5));
}

TEST_F(Shapes, Elementwise) {
  const tn::Value flags = value({5, 1, 1}, tn::boolean);
  EXPECT_SHAPE("F32 4 3", value({4, 1}, tn::f16) + value({3}, tn::bf16));
  EXPECT_SHAPE("BOOL 0 <=10", value({0, 1}) < value({n}));
  EXPECT_SHAPE("I8 5 2 3", where(flags, value({2, 1}, tn::i8), value({3}, tn::i8)));
  EXPECT_SHAPE("BOOL 5 1 1", maximum(flags, flags));
  EXPECT_INVALID("only floats", value({1}) + value({1}, tn::i32));
  EXPECT_INVALID("not BOOL", flags + flags);
  EXPECT_INVALID("takes floats", exp(value({1}, tn::i32)));
  EXPECT_INVALID("must be BOOL", where(value({1}), flags, flags));
  EXPECT_INVALID("not in order", clamp(value({1}), 1, 0));
}

TEST_F(Shapes, AlongAxes) {
  const tn::Value x = value({2, n, 6}, tn::f16);
  EXPECT_SHAPE("F32", mean(x));
  EXPECT_SHAPE("F16 1 <=10 1", max(x, {-1, 0}, true));
  EXPECT_SHAPE("I32 2 6", argmin(x, 1));
  EXPECT_SHAPE("I64 3", sum(value({3, 0}, tn::boolean), 1));
  EXPECT_SHAPE("F32 2 <=10 6", cumsum(x));
  EXPECT_SHAPE("I32 2 4 6", top_k(x, 1, 4));
  EXPECT_SHAPE("F16 2 <=10 6", rms_norm(x, -1, 1e-5));
  EXPECT_INVALID("empty axis", max(value({3, 0}), 1));
  EXPECT_INVALID("repeated", sum(x, {2, -1}));
  EXPECT_INVALID("k must fit", top_k(x, 2, 7));
  EXPECT_INVALID("I32 indices", argmax(value({1LL << 31})));
  EXPECT_INVALID("epsilon", layer_norm(x, 0, -1));
  EXPECT_INVALID("2 groups", group_norm(x, 2, 0));
}

TEST_F(Shapes, Indexing) {
  const tn::Value x = value({4, 5});
  EXPECT_SHAPE("F32 <=10 2 32", gather(value({7, 32}, tn::q8_0), value({n, 2}, tn::i64)));
  EXPECT_SHAPE("F32 4", gather(x, value({}, tn::i32), 1));
  EXPECT_SHAPE("F32 4 9", gather_along(x, value({1, 9}, tn::i32), 1));
  EXPECT_SHAPE("F32 4 5", scatter(x, value({n, 1}, tn::i32), value({n, 5}), 0));
  EXPECT_INVALID("I32 or I64", gather(x, x));
  EXPECT_INVALID("rank 9", gather(x, value(tn::Shape(8, 1), tn::i32)));
  EXPECT_INVALID("does not broadcast", gather_along(x, value({2, 9}, tn::i32), 1));
  EXPECT_INVALID("only on axis 0", scatter(x, value({1}, tn::i32), value({4, 4}), 0));
}

TEST_F(Shapes, Products) {
  const tn::Value q = value({3, n, 8, 64});
  const tn::Value kv = value({3, 20, 2, 64}, tn::f16);
  EXPECT_SHAPE("F32 7 5 2 4", matmul(value({7, 1, 2, 3}), value({5, 3, 4}, tn::f16)));
  EXPECT_SHAPE("F32", matmul(value({32}), value({32}, tn::q8_0)));
  EXPECT_SHAPE("F32 5 4", matmul(value({3}), value({5, 3, 4})));
  EXPECT_SHAPE("F32 3 <=10 8 5", linear(q, value({5, 64}, tn::q4_0)));
  EXPECT_SHAPE("F32 <=10 2 5",
               matmul_indexed(value({n, 1, 3}), value({9, 5, 3}), value({n, 2}, tn::i32)));
  EXPECT_SHAPE("F32 3 <=10 8 64",
               attention(q, kv, kv, {.lengths = value({3}, tn::i32), .mask = value({n, 20})}));
  EXPECT_SHAPE("F32 3 <=10 8 64",
               rope(q, value({n}, tn::i32), {.factors = value({8}), .rotated = 16}));
  EXPECT_INVALID("scalar", matmul(value({}), q));
  EXPECT_INVALID("not I32", matmul(value({2}), value({2}, tn::i32)));
  EXPECT_INVALID("multiple", attention(value({3, 1, 3, 64}), kv, kv));
  EXPECT_INVALID("the mask does not", attention(q, kv, kv, {.mask = value({20, n})}));
  EXPECT_INVALID("I32 [batch]", attention(q, kv, kv, {.lengths = value({1}, tn::i32)}));
  EXPECT_INVALID("even", rope(q, value({n}, tn::i32), {.rotated = 3}));
  EXPECT_INVALID("F32 [32]", rope(q, value({n}, tn::i32), {.factors = value({8})}));
}

TEST_F(Shapes, Images) {
  const tn::Value x = value({n, 4, 9, 10}, tn::f16);
  EXPECT_SHAPE("F32 <=10 6 5 6",
               conv(x, value({6, 2, 3, 3}),
                    {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2}));
  EXPECT_SHAPE("F32 1 6 18",
               conv_transpose(value({1, 4, 9}), value({4, 3, 3}),
                              {.stride = 2, .padding = 1, .output_padding = 1, .groups = 2}));
  EXPECT_SHAPE("F16 <=10 4 4 3", max_pool(x, {2, 3}));
  EXPECT_SHAPE("F16 <=10 4 2 30", resize(x, 2, 30));
  EXPECT_INVALID("take 3 channels", conv(x, value({6, 3, 3, 3})));
  EXPECT_INVALID("does not fit", mean_pool(x, 10));
  EXPECT_INVALID("at most half", max_pool(x, 2, {.padding = 2}));
  EXPECT_INVALID("output padding", conv(x, value({6, 4, 3, 3}), {.output_padding = 1}));
  EXPECT_INVALID("only the batch", max_pool(value({1, 1, n}), 1));
}

}  // namespace
