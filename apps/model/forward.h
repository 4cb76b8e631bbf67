// One step of a transformer, as a graph.
#pragma once

#include "apps/model/cache.h"

namespace tenon::model {

// All are I32. Each sequence brings the same number of tokens, and they lie sequence by sequence.
struct StepInputs {
  tn::Value tokens;
  tn::Value positions;   // for each token
  tn::Value cache_rows;  // for each token
  tn::Value lengths;     // for each sequence, with this step's tokens
  tn::Value kept;        // the tokens whose logits are wanted; no value means all
};

// Values that a caller may build on. A plan computes only those that it uses.
struct Activations {
  struct Product {
    std::string weight;  // such as "blk.0.attn_q.weight"
    tn::Device device;
    tn::Value input;
  };

  tn::Value logits;               // [kept tokens, vocabulary]
  std::vector<tn::Value> blocks;  // each block's output; the last has only the kept tokens
  std::vector<Product> products;  // in order: the last gives the logits
};

Activations forward(const tn::Graph& graph, const Model& model, const Cache& cache,
                    const StepInputs& inputs, tn::Dim tokens_per_sequence);

}  // namespace tenon::model
