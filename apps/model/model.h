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

// scale * b a, which a LoRA adapter adds to a matrix.
struct LowRank {
  tn::Constant a;  // [rank, in]
  tn::Constant b;  // [out, rank]
  double scale = 1;
};

struct Linear {
  std::string source;     // the file's tensor that it is, or is some rows of
  int64_t first_row = 0;  // in that tensor
  tn::Constant weight;    // [out, in]
  tn::Constant bias;      // optional
  std::vector<LowRank> updates;
};

struct Norm {
  tn::Constant weight;
  tn::Constant bias;  // optional
};

struct Block {
  tn::Device device;
  Norm attention_norm, query_norm, key_norm, feed_forward_norm;
  Linear query, key, value, attention_output, gate, up, down;
  tn::Constant rope_factors;  // optional
  tn::Constant steering;      // optional: a control vector, added to the block's output
};

struct Model {
  // Checks every tensor before it loads any. `on_loaded` is told the bytes of each.
  Model(const tn::File& file, const Placement& placement,
        const std::function<void(uint64_t)>& on_loaded = {});

  // The matrices that are the file's tensor `source`: one, or several that share its rows.
  std::vector<Linear*> matrices(const std::string& source);

  Config config;
  std::vector<tn::Device> devices;  // the output's comes first
  tn::Type cache_type = tn::f16;
  Linear embedding;
  Linear position_embedding;  // optional
  std::vector<Block> blocks;
  Norm output_norm;
  Linear output;
};

}  // namespace tenon::model
