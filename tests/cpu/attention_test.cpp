#include "tests/cpu/support.h"

namespace tenon::cpu_tests {
namespace {

// Causal, with two heads to a key head.
struct AttentionCase {
  int64_t queries, length, key_heads, size, window;

  Doubles reference(const Floats& q, const Floats& k, const Floats& v) const {
    Doubles result(q.size());
    for (int64_t row = 0; row < queries * key_heads * 2; ++row) {
      const int64_t position = length - queries + row / (key_heads * 2);
      double total = 0;
      for (int64_t key = window > 0 ? std::max<int64_t>(position - window + 1, 0) : 0;
           key <= position; ++key) {
        const int64_t at = (key * key_heads + row / 2 % key_heads) * size;
        double score = 0;
        for (int64_t i = 0; i < size; ++i) score += double{q[row * size + i]} * k[at + i];
        const double weight = std::exp(score);
        total += weight;
        for (int64_t i = 0; i < size; ++i) result[row * size + i] += weight * v[at + i];
      }
      for (int64_t i = 0; i < size; ++i) result[row * size + i] /= total;
    }
    return result;
  }
};

TEST(CpuAttention, SplitsAndBlocksOfKeysAndQueries) {
  for (const AttentionCase c : {AttentionCase{1, 3500, 3, 64, 0},
                                {1, 700, 2, 80, 300},
                                {5, 600, 2, 256, 0},
                                {7, 2100, 9, 24, 0},
                                {150, 170, 2, 40, 0},
                                {60, 400, 1, 32, 70}}) {
    SCOPED_TRACE(cat(c.queries, " queries, ", c.length, " keys"));
    const int64_t used = c.length * c.key_heads * c.size;
    const tn::Shape cache{c.length + 50, c.key_heads, c.size};
    const Floats q = random_floats(c.queries * c.key_heads * 2 * c.size, 1);
    Floats k = random_floats(used, 2), v = random_floats(used, 3);
    const Doubles expected = c.reference(q, k, v);
    // What lies beyond the length must not matter.
    for (Floats* values : {&k, &v}) values->resize(cache[0] * c.key_heads * c.size, NAN);
    on_each_target([&](const tn::Device& device) {
      for (const tn::Type type : {tn::f32, tn::f16}) {
        const tn::Graph graph;
        const tn::Value y =
            attention(constant(graph, device, tn::f32, {c.queries, c.key_heads * 2, c.size}, q),
                      cast(constant(graph, device, tn::f32, cache, k), type),
                      cast(constant(graph, device, tn::f32, cache, v), type),
                      {.causal = true,
                       .lengths = graph.fill(tn::i32, {1}, c.length),
                       .scale = 1,
                       .window = c.window});
        EXPECT_LT(error_of(evaluate(y, device), expected), 1e-5) << tn::type_name(type);
      }
    });
  }
}

}  // namespace
}  // namespace tenon::cpu_tests
