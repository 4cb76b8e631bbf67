// Sums, on the device, the squares of what each of a model's matrices is multiplied by.
#pragma once

#include <map>

#include "apps/model/pass.h"

namespace tenon::model {

class InputMeter {
 public:
  // It meters the blocks' matrices and, if `with_output`, the one that gives the logits.
  // Chunks run side by side, as sequences, as far as `batch` tokens and `chunk_count` allow.
  InputMeter(const Model& model, int64_t chunk_size, int64_t chunk_count, int64_t batch,
             bool with_output);

  size_t chunks_at_once() const { return cache_.sequences(); }

  // Takes up to chunks_at_once() chunks.
  void add(std::span<const std::vector<Token>> chunks);

  // For each matrix, by its name: F32 [in]. Matrices with one input share a tensor.
  const std::map<std::string, tn::Tensor>& sums() const { return sums_; }

 private:
  void meter(std::span<const Activations::Product> products, tn::Value counted);

  Cache cache_;
  Pass pass_;
  std::map<std::string, tn::Tensor> sums_;
};

}  // namespace tenon::model
