// Sums, on the device, the squares of what each of a model's matrices is multiplied by.
#pragma once

#include <map>

#include "apps/model/pass.h"

namespace tenon::model {

class InputMeter {
 public:
  // It meters the blocks' matrices and, if `with_output`, the one that gives the logits.
  InputMeter(const Model& model, int64_t chunk_size, int64_t batch, bool with_output);

  void add(std::span<const Token> chunk);

  // For each matrix, by its name: F32 [in]. Matrices with one input share a tensor.
  const std::map<std::string, tn::Tensor>& sums() const { return sums_; }

 private:
  void meter(std::span<const Activations::Product> products);

  Cache cache_;
  Pass pass_;
  std::map<std::string, tn::Tensor> sums_;
};

}  // namespace tenon::model
