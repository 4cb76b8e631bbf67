#include "apps/model/forward.h"

#include <cmath>
#include <map>

namespace tenon::model {
namespace {

class Transformer {
 public:
  Transformer(const tn::Graph& graph, const Model& model, const Cache& cache,
              const StepInputs& inputs, tn::Dim tokens_per_sequence)
      : graph_(graph),
        model_(model),
        config_(model.config),
        cache_(cache),
        inputs_(inputs),
        tokens_per_sequence_(tokens_per_sequence) {}

  Activations build() {
    graph_.place(model_.embedding.weight.device());
    tn::Value x = look_up(model_.embedding, inputs_.tokens);
    if (model_.position_embedding.weight)
      x += look_up(model_.position_embedding, inputs_.positions);

    for (size_t i = 0; i < model_.blocks.size(); ++i) {
      const Block& block = model_.blocks[i];
      graph_.place(block.device);
      tn::Value attended = attend(block, cache_.layers[i], normalize(block.attention_norm, x));
      if (i + 1 == model_.blocks.size() && inputs_.kept) {
        // From here on no token affects another.
        attended = gather(attended, inputs_.kept);
        x = gather(x, inputs_.kept);
      }
      x += project(block.attention_output, attended);
      x += feed_forward(block, normalize(block.feed_forward_norm, x));
      if (block.steering) x += constant(block.steering);
      result_.blocks.push_back(x);
    }
    result_.logits = project(model_.output, normalize(model_.output_norm, x));
    return result_;
  }

 private:
  tn::Value constant(const tn::Constant& weights, tn::Text name = {}) {
    tn::Value& value = constants_[weights.get()];
    if (!value) value = graph_.constant(name, weights);
    return value;
  }

  tn::Value rows_of(const tn::Constant& table, tn::Value indices, tn::Text name = {}) {
    const tn::Value rows = gather(constant(table, name), indices);
    return rows.type() == tn::f32 ? rows : cast(rows, tn::f32);
  }

  tn::Value look_up(const Module& table, tn::Value indices) {
    tn::Value rows = rows_of(table.weight, indices, table.name);
    for (const LowRank& update : table.updates) {
      rows += matmul(rows_of(update.b, indices), constant(update.a));
    }
    return rows;
  }

  tn::Value project(const Module& matrix, tn::Value x) {
    if (matrix.first_row == 0)
      result_.products.push_back({matrix.name + ".weight", matrix.weight.device(), x});
    tn::Value y = linear(x, constant(matrix.weight, matrix.name));
    for (const LowRank& update : matrix.updates) {
      y += linear(linear(x, constant(update.a)), constant(update.b));
    }
    return matrix.bias ? y + constant(matrix.bias) : y;
  }

  tn::Value normalize(const Module& norm, tn::Value x) {
    x = config_.architecture.layer_norm ? layer_norm(x, -1, config_.epsilon)
                                        : rms_norm(x, -1, config_.epsilon);
    x *= constant(norm.weight);
    return norm.bias ? x + constant(norm.bias) : x;
  }

  tn::Value heads(const Module& matrix, tn::Value x, int64_t count) {
    return reshape(project(matrix, x), {x.dim(0), count, config_.head_size});
  }

  tn::Value rotate(const Block& block, tn::Value x) {
    const Architecture::Positions positions = config_.architecture.positions;
    if (positions == Architecture::Positions::learned) return x;
    return rope(x, inputs_.positions,
                {.halves = positions == Architecture::Positions::rope_halves,
                 .factors = block.rope_factors ? constant(block.rope_factors) : tn::Value(),
                 .base = config_.rope.base,
                 .scale = config_.rope.scale,
                 .rotated = config_.rope.rotated});
  }

  // Stores this step's rows, and yields all of them, sequence by sequence.
  tn::Value remember(const tn::Tensor& stored, tn::Value rows) {
    return reshape(write_rows(graph_.state(stored), inputs_.cache_rows, rows),
                   {cache_.sequences(), cache_.context, config_.key_heads, config_.head_size});
  }

  tn::Value attend(const Block& block, const Cache::Layer& stored, tn::Value x) {
    tn::Value q = heads(block.query, x, config_.heads);
    tn::Value k = heads(block.key, x, config_.key_heads);
    const tn::Value v = heads(block.value, x, config_.key_heads);
    if (config_.architecture.head_norms) {
      q = normalize(block.query_norm, q);
      k = normalize(block.key_norm, k);
    }
    q = reshape(rotate(block, q),
                {cache_.sequences(), tokens_per_sequence_, config_.heads, config_.head_size});
    const tn::Value keys = remember(stored.keys, rotate(block, k));
    const tn::Value values = remember(stored.values, v);
    const double magnitude = config_.rope.magnitude;
    const tn::Value mixed =
        attention(q, keys, values,
                  {.causal = true,
                   .lengths = inputs_.lengths,
                   .scale = magnitude * magnitude / std::sqrt(config_.head_size)});
    return reshape(mixed, {x.dim(0), config_.heads * config_.head_size});
  }

  tn::Value feed_forward(const Block& block, tn::Value x) {
    if (!config_.architecture.gated) return project(block.down, gelu_tanh(project(block.up, x)));
    const tn::Value gate = silu(project(block.gate, x));
    return project(block.down, gate * project(block.up, x));
  }

  const tn::Graph& graph_;
  const Model& model_;
  const Config& config_;
  const Cache& cache_;
  const StepInputs& inputs_;
  tn::Dim tokens_per_sequence_;
  std::map<const tn_constant*, tn::Value> constants_;
  Activations result_;
};

}  // namespace

Activations forward(const tn::Graph& graph, const Model& model, const Cache& cache,
                    const StepInputs& inputs, tn::Dim tokens_per_sequence) {
  return Transformer(graph, model, cache, inputs, tokens_per_sequence).build();
}

}  // namespace tenon::model
