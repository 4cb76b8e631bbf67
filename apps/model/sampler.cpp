#include "apps/model/sampler.h"

#include <algorithm>
#include <cmath>

#include "apps/model/failure.h"

namespace tenon::model {

Sampler::Sampler(const Sampling& sampling, int64_t vocabulary)
    : sampling_(sampling), vocabulary_(vocabulary), count_(vocabulary), random_(sampling.seed) {
  if (sampling.top_k > 0) count_ = std::min<int64_t>(sampling.top_k, vocabulary);
  if (sampling.temperature <= 0) count_ = 1;
}

std::vector<tn::Value> Sampler::candidates(tn::Value logits) const {
  if (count_ == vocabulary_) return {logits};
  const tn::Value tokens = count_ == 1 ? argmax(logits, -1, true) : top_k(logits, -1, count_);
  return {gather_along(logits, tokens, -1), tokens};
}

Token Sampler::choose(const Pass& pass) {
  const std::span<const float> logits = pass.result<float>(0).last(count_);
  return count_ == vocabulary_ ? choose(logits)
                               : choose(logits, pass.result<Token>(1).last(count_));
}

Token Sampler::choose(std::span<const float> logits, std::span<const Token> tokens) {
  // Top-p and min-p both keep the likeliest tokens, so min-p can go first and spare most of the
  // sort.
  const float largest = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  kept_.clear();
  for (size_t i = 0; i < logits.size(); ++i) {
    const float logit = logits[i] - largest;
    const double weight = std::exp(logit);
    total += weight;
    if (weight < sampling_.min_p) continue;
    kept_.push_back({tokens.empty() ? static_cast<Token>(i) : tokens[i], logit, weight});
  }
  if (std::isnan(total)) reject("the model's logits are not finite, so its weights may be damaged");
  if (kept_.size() == 1) return kept_.front().token;

  if (sampling_.top_p < 1) {
    std::stable_sort(kept_.begin(), kept_.end(),
                     [](const Candidate& a, const Candidate& b) { return a.logit > b.logit; });
    size_t count = 1;
    for (double mass = kept_[0].weight; count < kept_.size() && mass < sampling_.top_p * total;) {
      mass += kept_[count++].weight;
    }
    kept_.resize(count);
  }

  total = 0;
  for (Candidate& candidate : kept_) {
    candidate.weight = std::exp(candidate.logit / sampling_.temperature);
    total += candidate.weight;
  }
  // The standard's distributions differ between libraries, and a seed should not.
  double left = total * std::ldexp(static_cast<double>(random_() >> 11), -53);
  for (const Candidate& candidate : kept_) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return kept_.front().token;
}

}  // namespace tenon::model
