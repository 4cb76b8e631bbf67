// The keys and values that sequences have seen so far.
#pragma once

#include "apps/model/model.h"

namespace tenon::model {

// Sequence s owns the rows from s * context of each layer's tensors.
struct Cache {
  struct Layer {
    tn::Tensor keys;    // [sequences * context, key heads, head size]
    tn::Tensor values;  // likewise
  };

  // Throws tn::Error if the model cannot have a context of that many tokens.
  Cache(const Model& model, int64_t context_tokens, int64_t sequence_count = 1);

  int64_t sequences() const { return std::ssize(lengths); }

  // Makes each sequence end after `length` tokens. One can be cut back by itself through `lengths`.
  void rewind(int64_t length = 0) { lengths.assign(lengths.size(), length); }

  int64_t context;
  std::vector<int64_t> lengths;
  std::vector<Layer> layers;
};

}  // namespace tenon::model
