#include "tests/models/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tenon::test {
namespace {

void accumulate_row(Row& sum, const double* addend) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += addend[i];
}

// One token at a time.
struct PlainTransformer {
  const TinyModel& model;
  const bool gpt2 = model.architecture == "gpt2";
  Reference result = {.blocks = std::vector<Rows>(TinyModel::layers)};
  std::vector<Rows> keys = result.blocks, values = result.blocks;

  const double* find(const std::string& name) const {
    return model.tensors.contains(name) ? model.tensors.at(name).values.data() : nullptr;
  }

  Row biased(const std::string& stem, Row x) const {
    if (const double* bias = find(stem + ".bias")) accumulate_row(x, bias);
    return x;
  }

  Row linear(const std::string& stem, const Row& x) {
    result.inputs[stem + ".weight"].push_back(x);
    const Array& weight = model.tensors.at(stem + ".weight");
    Row y(weight.shape[0]);
    for (size_t i = 0; i < y.size(); ++i) {
      y[i] = std::inner_product(x.data(), x.data() + x.size(), &weight.values[i * x.size()], 0.0);
    }
    return biased(stem, y);
  }

  // Over each run of x that is as long as the weights.
  Row norm(const std::string& stem, Row x) const {
    const Row& weight = model.tensors.at(stem + ".weight").values;
    const size_t size = weight.size();
    for (double* run = x.data(); run != x.data() + x.size(); run += size) {
      const double mean = gpt2 ? std::accumulate(run, run + size, 0.0) / size : 0;
      for (size_t i = 0; i < size; ++i) run[i] -= mean;
      const double variance = std::inner_product(run, run + size, run, 0.0) / size;
      for (size_t i = 0; i < size; ++i)
        run[i] *= weight[i] / std::sqrt(variance + TinyModel::epsilon);
    }
    return biased(stem, x);
  }

  Row rope(Row x, size_t position) const {
    const int64_t size = model.head_size;
    const double* factors = find("rope_freqs.weight");
    const bool adjacent = model.architecture == "llama";
    for (size_t head = 0; head < x.size(); head += size) {
      for (int64_t i = 0; i < size / 2; ++i) {
        const double angle = position * model.rope_scale *
                             std::pow(TinyModel::rope_base, -2.0 * i / size) /
                             (factors != nullptr ? factors[i] : 1);
        double& a = x[head + (adjacent ? 2 * i : i)];
        double& b = x[head + (adjacent ? 2 * i + 1 : i + size / 2)];
        const double turned = a * std::cos(angle) - b * std::sin(angle);
        b = a * std::sin(angle) + b * std::cos(angle);
        a = turned;
      }
    }
    return x;
  }

  Row attend(const Row& q, const Rows& k, const Rows& v) const {
    const int64_t size = model.head_size;
    Row mixed(q.size());
    for (int64_t head = 0; head < TinyModel::heads; ++head) {
      const int64_t shared = head / (TinyModel::heads / model.key_heads) * size;
      const double* query = &q[head * size];
      Row scores;
      for (const Row& key : k) {
        scores.push_back(std::inner_product(query, query + size, &key[shared], 0.0) /
                         std::sqrt(size));
      }
      scores = log_probabilities(scores);
      for (size_t t = 0; t < v.size(); ++t) {
        const double weight = std::exp(scores[t]);
        for (int64_t i = 0; i < size; ++i) mixed[head * size + i] += weight * v[t][shared + i];
      }
    }
    return mixed;
  }

  Row attention(int layer, const std::string& block, const Row& x, size_t position) {
    Row q, k, v;
    if (gpt2) {
      const Row all = linear(block + "attn_qkv", x);
      const auto third = [&](size_t i) {
        return Row(&all[i * x.size()], &all[i * x.size()] + x.size());
      };
      q = third(0), k = third(1), v = third(2);
    } else {
      q = linear(block + "attn_q", x), k = linear(block + "attn_k", x);
      v = linear(block + "attn_v", x);
      if (model.architecture == "qwen3") {
        q = norm(block + "attn_q_norm", q), k = norm(block + "attn_k_norm", k);
      }
      q = rope(q, position), k = rope(k, position);
    }
    keys[layer].push_back(k);
    values[layer].push_back(v);
    return linear(block + "attn_output", attend(q, keys[layer], values[layer]));
  }

  Row feed_forward(const std::string& block, const Row& x) {
    Row up = linear(block + "ffn_up", x);
    const Row gate = gpt2 ? up : linear(block + "ffn_gate", x);
    for (size_t i = 0; i < up.size(); ++i) {
      const double g = gate[i];
      up[i] *=
          gpt2 ? (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (g + 0.044715 * g * g * g))) / 2
               : g / (1 + std::exp(-g));
    }
    return linear(block + "ffn_down", up);
  }

  void step(int32_t token, size_t position, const std::map<int, Row>& steering) {
    Row x(TinyModel::width);
    accumulate_row(x, find("token_embd.weight") + token * x.size());
    if (gpt2) accumulate_row(x, find("position_embd.weight") + position * x.size());
    for (int layer = 0; layer < TinyModel::layers; ++layer) {
      const std::string block = "blk." + std::to_string(layer) + ".";
      accumulate_row(x, attention(layer, block, norm(block + "attn_norm", x), position).data());
      accumulate_row(x, feed_forward(block, norm(block + "ffn_norm", x)).data());
      if (steering.contains(layer)) accumulate_row(x, steering.at(layer).data());
      result.blocks[layer].push_back(x);
    }
    const char* output = find("output.weight") != nullptr ? "output" : "token_embd";
    result.logits.push_back(linear(output, norm("output_norm", x)));
  }
};

}  // namespace

Reference reference_forward(const TinyModel& model, const std::vector<int32_t>& tokens,
                            const std::map<int, Row>& steering) {
  PlainTransformer transformer{model};
  for (size_t i = 0; i < tokens.size(); ++i) transformer.step(tokens[i], i, steering);
  return transformer.result;
}

Row log_probabilities(const Row& logits) {
  const double largest = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - largest);
  Row result = logits;
  for (double& logit : result) logit -= largest + std::log(total);
  return result;
}

double relative_error(std::span<const float> actual, std::span<const Row> expected) {
  if (expected.empty() || actual.size() != expected.size() * expected[0].size()) return INFINITY;
  double error = 0, size = 0;
  size_t i = 0;
  for (const Row& row : expected) {
    for (const double value : row) {
      error += std::pow(actual[i++] - value, 2);
      size += value * value;
    }
  }
  return std::sqrt(error / size);
}

}  // namespace tenon::test
