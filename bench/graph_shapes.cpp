#include "bench/graph_shapes.h"

#include <string>
#include <utility>

namespace tenon::bench {
namespace {

// Layers of ten ops, of the kinds that a network has.
tn::Graph layers(int64_t ops, const tn::Buffer& /*memory*/) {
  tn::Graph graph;
  const tn::Value weights = graph.input("weights", tn::f32, {256, 256});
  const tn::Value bias = graph.input("bias", tn::f32, {256});
  tn::Value x = graph.input("x", tn::f32, {graph.symbol("n", 64), 256});
  for (int64_t layer = 0; layer < ops / 10; ++layer) {
    const tn::Value h = rms_norm(x, -1, 1e-5) * bias;
    const tn::Value gated = silu(matmul(h, weights) + bias) * h;
    x += softmax(scale(matmul(gated, weights), 0.5));
  }
  graph.output("y", x);
  return graph;
}

// Decoder layers, each with weights and a KV cache of its own.
tn::Graph transformer(int64_t ops, const tn::Buffer& memory) {
  tn::Graph graph;
  const tn::Dim n = graph.symbol("n", 16);
  const tn::Value positions = graph.input("positions", tn::i32, {n});
  int64_t count = 0;
  const auto weights = [&](tn::Dims shape) {
    return graph.input("w" + std::to_string(count++), tn::f16, shape);
  };
  const auto normed = [&](tn::Value x) { return rms_norm(x, -1, 1e-5) * weights({128}); };
  const auto heads = [&](tn::Value x) {
    return reshape(linear(x, weights({128, 128})), {n, 2, 64});
  };
  int64_t caches = 0;
  const auto cached = [&](tn::Value rows) {
    const tn::Tensor cache = tn::Tensor::view(memory, caches++ * 4096, tn::f16, {16, 2, 64});
    return write_rows(graph.state(cache), positions, rows);
  };
  tn::Value x = graph.input("x", tn::f32, {n, 128});
  while (std::cmp_less(tn_graph_value_count(graph.get()), ops)) {
    tn::Value h = normed(x);
    const tn::Value q = rope(heads(h), positions);
    const tn::Value k = cached(rope(heads(h), positions));
    const tn::Value v = cached(heads(h));
    x += linear(reshape(attention(q, k, v, {.causal = true}), {n, 128}), weights({128, 128}));
    h = normed(x);
    const tn::Value gate = silu(linear(h, weights({256, 128})));
    x += linear(gate * linear(h, weights({256, 128})), weights({128, 256}));
  }
  graph.output("y", x);
  return graph;
}

// One value with many readers, each of which is an output.
tn::Graph outputs(int64_t ops, const tn::Buffer& /*memory*/) {
  tn::Graph graph;
  const tn::Value x = exp(graph.input("x", tn::f32, {ops, 64}));
  for (int64_t i = 0; i < ops / 3; ++i)
    graph.output("y" + std::to_string(i), tanh(narrow(x, 0, i, 1)));
  return graph;
}

// Many values that are all alive until one op joins them.
tn::Graph joined(int64_t ops, const tn::Buffer& /*memory*/) {
  tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {ops, 64});
  std::vector<tn::Value> parts;
  for (int64_t i = 0; i < ops / 2; ++i) parts.push_back(cumsum(narrow(x, 0, i, 1)));
  graph.output("y", tn::concat(parts, 0));
  return graph;
}

// Running sums, each a state of its own.
tn::Graph states(int64_t ops, const tn::Buffer& memory) {
  tn::Graph graph;
  const tn::Value x = graph.input("x", tn::f32, {64});
  for (int64_t i = 0; i < ops / 3; ++i) {
    const tn::Value sum = graph.state(tn::Tensor::view(memory, i * 256, tn::f32, {64}));
    assign(sum, sum + x);
  }
  return graph;
}

// One chain of views and copies, whose sizes are products of two symbols.
tn::Graph views(int64_t ops, const tn::Buffer& /*memory*/) {
  tn::Graph graph;
  const tn::Dim batch = graph.symbol("batch", 8);
  const tn::Dim n = graph.symbol("n", 64);
  tn::Value x = graph.input("x", tn::f32, {batch, n, 64});
  for (int64_t i = 0; i < ops / 5; ++i) {
    const tn::Value turned = contiguous(transpose(reshape(x, {batch, n, 8, 8}), 1, 2));
    x = reshape(transpose(turned, 1, 2), {batch, n, 64});
  }
  graph.output("y", x);
  return graph;
}

constexpr GraphShape all_shapes[] = {{"layers", layers},   {"transformer", transformer},
                                     {"outputs", outputs}, {"joined", joined},
                                     {"states", states},   {"views", views}};

}  // namespace

std::span<const GraphShape> graph_shapes() { return all_shapes; }

}  // namespace tenon::bench
