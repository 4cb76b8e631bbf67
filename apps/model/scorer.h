// How well a model predicts a text, and how far its predictions are from another model's.
#pragma once

#include "apps/model/pass.h"
#include "apps/model/statistics.h"

namespace tenon::model {

// One sample for each prediction.
struct Scores {
  Samples loss;  // the negative log-likelihood of the true token
  Samples reference_loss;
  Samples divergence;  // KL(reference || model)
  Samples agreement;   // 1 if both have the same likeliest token
};

// Only a few numbers for each token leave the device.
class Scorer {
 public:
  // `reference` may be null, or else has the model's vocabulary and first device.
  Scorer(const Model& model, const Model* reference, int64_t chunk_size, int64_t batch);

  Pass& pass() { return *pass_; }
  const Scores& scores() const { return scores_; }

  // Adds the predictions made in the second half of the chunk, which have the first as context.
  void score(std::span<const Token> chunk);

 private:
  void record(int64_t count);

  Cache cache_;
  std::optional<Cache> reference_cache_;
  tn::Tensor expected_;  // the reference's log-probabilities in this step
  std::optional<Pass> pass_;
  std::optional<Pass> reference_pass_;
  Scores scores_;
};

}  // namespace tenon::model
