// Chooses the next token. The device narrows the vocabulary down, so that the host has little to
// do.
#pragma once

#include <random>

#include "apps/model/pass.h"

namespace tenon::model {

// The filters apply in this order, and the temperature after them, as in llama.cpp.
struct Sampling {
  int32_t top_k = 40;        // 0 is off
  double top_p = 0.95;       // 1 is off
  double min_p = 0.05;       // 0 is off
  double temperature = 0.8;  // 0 always takes the likeliest token
  uint64_t seed = 0;
};

class Sampler {
 public:
  Sampler(const Sampling& sampling, int64_t vocabulary);

  // The first results that a pass must have for choose().
  std::vector<tn::Value> candidates(tn::Value logits) const;

  // Chooses what follows the last token of the pass's last step.
  Token choose(const Pass& pass);

  // `logits` belong to `tokens`, or without those to the whole vocabulary. Throws on NaN.
  Token choose(std::span<const float> logits, std::span<const Token> tokens = {});

 private:
  struct Candidate {
    Token token;
    float logit;  // less the largest
    double weight;
  };

  Sampling sampling_;
  int64_t vocabulary_;
  int64_t count_;  // of candidates
  std::mt19937_64 random_;
  std::vector<Candidate> kept_;
};

}  // namespace tenon::model
