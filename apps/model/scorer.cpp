#include "apps/model/scorer.h"

#include "apps/model/failure.h"

namespace tenon::model {
namespace {

enum ScoreResult { likelihood_result, likeliest_result, divergence_result };

tn::Value likelihood_of(tn::Value log_probabilities, tn::Value targets) {
  return gather_along(log_probabilities, reshape(targets, {targets.dim(0), 1}), -1);
}

}  // namespace

Scorer::Scorer(const Model& model, const Model* reference, int64_t chunk_size, int64_t batch)
    : cache_(model, chunk_size) {
  const tn::Arena arena = tn::Arena::create();
  const int64_t scored = chunk_size - 1 - chunk_size / 2;
  const PassLimits limits{batch, std::min(batch, scored)};
  pass_.emplace(model, cache_, arena, limits, [this](const Activations& all, tn::Value targets) {
    const tn::Value actual = log_softmax(all.logits);
    if (!expected_) return std::vector{likelihood_of(actual, targets)};
    const tn::Value expected = narrow(actual.graph().state(expected_), 0, 0, targets.dim(0));
    return std::vector{likelihood_of(actual, targets), argmax(all.logits, -1),
                       sum(exp(expected) * (expected - actual), -1)};
  });
  if (reference == nullptr) return;

  expected_ = tn::Tensor(model.devices.front(), tn::f32, {limits.kept, model.config.vocabulary});
  reference_pass_.emplace(
      *reference, reference_cache_.emplace(*reference, chunk_size), arena, limits,
      [this](const Activations& all, tn::Value targets) {
        const tn::Graph graph = targets.graph();
        const tn::Value expected = log_softmax(all.logits);
        write_rows(graph.state(expected_), graph.arange(tn::i32, targets.dim(0)), expected);
        return std::vector{likelihood_of(expected, targets), argmax(all.logits, -1)};
      });
  compile_together({&*pass_, &*reference_pass_});
}

void Scorer::score(std::span<const Token> chunk) {
  cache_.rewind();
  if (reference_cache_) reference_cache_->rewind();
  const int64_t first_scored = std::ssize(chunk) / 2;
  const int64_t given = std::ssize(chunk) - 1;
  for (int64_t start = 0, end = 0; start < given; start = end) {
    end = std::min(start + pass_->limits().tokens, given);
    const int64_t scored = std::max<int64_t>(end - std::max(start, first_scored), 0);
    const int64_t kept = std::max<int64_t>(scored, 1);
    const Step step{chunk.subspan(start, end - start), kept, chunk.subspan(end - kept + 1, kept)};
    if (reference_pass_) reference_pass_->run(step);
    pass_->run(step);
    record(scored);
  }
}

void Scorer::record(int64_t count) {
  const auto loss_at = [](const Pass& pass, int64_t i) {
    const double loss = -pass.result<float>(likelihood_result)[i];
    if (std::isnan(loss)) reject("a model's logits are not finite, so its weights may be damaged");
    return loss;
  };
  for (int64_t i = 0; i < count; ++i) {
    scores_.loss.add(loss_at(*pass_, i));
    if (!reference_pass_) continue;
    scores_.reference_loss.add(loss_at(*reference_pass_, i));
    scores_.divergence.add(pass_->result<float>(divergence_result)[i]);
    scores_.agreement.add(pass_->result<Token>(likeliest_result)[i] ==
                          reference_pass_->result<Token>(likeliest_result)[i]);
  }
}

}  // namespace tenon::model
