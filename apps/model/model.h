// A language model's weights, as constants on the devices that use them.
#pragma once

#include <functional>
#include <limits>

#include "apps/model/config.h"

namespace tenon::model {

// The last `main_layers` blocks and the output go on `main`, and the blocks before them on `rest`.
struct Placement {
  tn::Device main;
  tn::Device rest = {};
  int64_t main_layers = std::numeric_limits<int64_t>::max();
};

// The product b a, which a LoRA adapter adds to a matrix.
struct LowRank {
  tn::Constant a;  // [rank, in]
  tn::Constant b;  // [out, rank]
};

// A matrix [out, in], a table of embeddings, or a norm.
struct Module {
  std::string name;       // of the file's tensors, less ".weight" and ".bias"
  int64_t first_row = 0;  // in those, which several modules may share
  tn::Constant weight;
  tn::Constant bias;  // optional
  std::vector<LowRank> updates;
};

struct Block {
  tn::Device device;
  Module attention_norm, query_norm, key_norm, feed_forward_norm;
  Module query, key, value, attention_output, gate, up, down;
  tn::Constant rope_factors;  // optional
  tn::Constant steering;      // optional: a control vector, added to the block's output
};

struct Model {
  // Checks every tensor before it loads any. `on_loaded` is told the bytes of each.
  Model(const tn::File& file, const Placement& placement,
        const std::function<void(uint64_t)>& on_loaded = {});

  // The modules with this name. The output is "output" even if it is tied to the embedding.
  std::vector<Module*> modules(const std::string& name);

  Config config;
  std::vector<tn::Device> devices;  // the output's comes first
  tn::Type cache_type = tn::f16;
  Module embedding;
  Module position_embedding;  // optional
  std::vector<Block> blocks;
  Module output_norm;
  Module output;
};

}  // namespace tenon::model
