// Matmuls, attention and RoPE.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/conform/reference/node.h"

namespace tenon::conform {
namespace {

double dot(const double* a, const double* b, int64_t count) {
  return std::transform_reduce(a, a + count, b, 0.0);
}

void add_scaled(double* to, double factor, const double* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

// Where each matrix of `x` starts, once its batch is broadcast to that of `shape`.
Sizes matrix_starts(const Array& x, const Sizes& shape) {
  const Sizes strides = broadcast_strides(x.shape, shape);
  return window_offsets({shape.begin(), shape.end() - 2}, strides);
}

// Scores become probabilities. A query that sees no key gets zeros.
void to_probabilities(Values& scores) {
  double peak = -HUGE_VAL;
  for (const double score : scores) peak = std::max(peak, score);
  double sum = 0;
  for (double& score : scores) sum += score = score == -HUGE_VAL ? 0 : std::exp(score - peak);
  for (double& score : scores) score = sum == 0 ? 0 : score / sum;
}

}  // namespace

Values compute_matmul(const Node& node) {
  const Array& a = node.input(0);
  const Array& b = node.input(1);
  const int64_t rows = node.shape[node.shape.size() - 2];
  const int64_t columns = node.shape.back();
  const int64_t depth = a.shape.back();
  const Sizes a_starts = matrix_starts(a, node.shape);
  const Sizes b_starts = matrix_starts(b, node.shape);
  Values values(product(node.shape));
  for (int64_t batch = 0; batch < std::ssize(a_starts); ++batch) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t row = 0; row < rows; ++row) {
        add_scaled(values.data() + (batch * rows + row) * columns,
                   a.values[a_starts[batch] + row * depth + k],
                   b.values.data() + b_starts[batch] + k * columns, columns);
      }
    }
  }
  return values;
}

Values compute_matmul_indexed(const Node& node) {
  const Array& weights = node.input(1);
  const int64_t columns = weights.shape[1];
  const int64_t depth = weights.shape[2];
  const Values x = broadcast_values(node.input(0), {node.shape[0], node.shape[1], depth});
  const Values& ids = node.input(2).values;
  Values values;
  for (int64_t row = 0; row < std::ssize(ids); ++row) {
    const int64_t expert = checked_index(ids[row], weights.shape[0]);
    for (int64_t column = 0; column < columns; ++column) {
      values.push_back(dot(x.data() + row * depth,
                           weights.values.data() + (expert * columns + column) * depth, depth));
    }
  }
  return values;
}

Values compute_attention(const Node& node) {
  const Array& q = node.input(0);
  const Array& k = node.input(1);
  const Array& v = node.input(2);
  const int64_t queries = q.shape[1];
  const int64_t heads = q.shape[2];
  const int64_t size = q.shape[3];
  const int64_t keys = k.shape[1];
  const int64_t key_heads = k.shape[2];
  const int64_t value_size = v.shape[3];
  const double scale = node.real(TN_ATTR_SCALE);
  const double cap = node.real(TN_ATTR_SOFT_CAP);
  const int64_t window = node.integer(TN_ATTR_WINDOW);
  const bool causal = node.integer(TN_ATTR_CAUSAL) != 0;
  const bool has_lengths = node.integer(TN_ATTR_HAS_LENGTHS) != 0;
  const bool has_mask = node.integer(TN_ATTR_HAS_MASK) != 0;
  const Values mask =
      has_mask ? broadcast_values(*node.inputs.back(), {q.shape[0], heads, queries, keys})
               : Values();

  Values values(product(node.shape));
  for (int64_t row = 0; row < q.shape[0] * queries * heads; ++row) {
    const int64_t batch = row / heads / queries;
    const int64_t query = row / heads % queries;
    const int64_t head = row % heads;
    const int64_t length =
        has_lengths ? checked_index(node.input(3).values[batch], keys + 1) : keys;
    const int64_t position = length - queries + query;
    const int64_t first = window == 0 ? 0 : std::max<int64_t>(0, position - window + 1);
    const int64_t end = causal ? position + 1 : length;
    const auto key_row = [&](int64_t key) {
      return (batch * keys + key) * key_heads + head / (heads / key_heads);
    };

    Values scores;
    for (int64_t key = first; key < end; ++key) {
      double score = scale * dot(&q.values[row * size], &k.values[key_row(key) * size], size);
      if (cap != 0) score = cap * std::tanh(score / cap);
      if (has_mask) score += mask[((batch * heads + head) * queries + query) * keys + key];
      scores.push_back(score);
    }
    to_probabilities(scores);
    for (int64_t key = first; key < end; ++key) {
      add_scaled(&values[row * value_size], scores[key - first],
                 &v.values[key_row(key) * value_size], value_size);
    }
  }
  return values;
}

Values compute_rope(const Node& node) {
  const int64_t size = node.shape.back();
  const int64_t heads = node.shape[node.shape.size() - 2];
  const int64_t pairs = node.integer(TN_ATTR_ROTATED) / 2;
  const bool halves = node.integer(TN_ATTR_HALVES) != 0;
  const Values positions =
      broadcast_values(node.input(1), {node.shape.begin(), node.shape.end() - 2});
  Values values = node.input(0).values;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    double frequency =
        node.real(TN_ATTR_SCALE) *
        std::pow(node.real(TN_ATTR_BASE), -static_cast<double>(pair) / static_cast<double>(pairs));
    if (node.inputs.size() > 2) frequency /= node.input(2).values[pair];
    for (int64_t token = 0; token < std::ssize(positions); ++token) {
      const double cosine = std::cos(positions[token] * frequency);
      const double sine = std::sin(positions[token] * frequency);
      for (int64_t head = 0; head < heads; ++head) {
        double* row = &values[(token * heads + head) * size];
        double& first = row[halves ? pair : 2 * pair];
        double& second = row[halves ? pair + pairs : 2 * pair + 1];
        const double turned = first * cosine - second * sine;
        second = first * sine + second * cosine;
        first = turned;
      }
    }
  }
  return values;
}

}  // namespace tenon::conform
