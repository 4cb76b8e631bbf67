#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/model/commands/adjustments.h"
#include "apps/model/commands/chunk_options.h"
#include "apps/model/commands/model_options.h"
#include "apps/model/failure.h"
#include "apps/model/scorer.h"

namespace tenon::model {
namespace {

void check_same_vocabulary(const text::Tokenizer& tokenizer, const tn::File& other_file) {
  const text::Tokenizer other = load_tokenizer(other_file);
  if (other.size() != tokenizer.size()) {
    reject("{} has {} tokens and the model has {}, so they cannot be compared", other_file.path(),
           other.size(), tokenizer.size());
  }
  for (Token token = 0; token < other.size(); ++token) {
    // Converters differ in which tokens they hide, and in how they name unused ones.
    if (other.piece(token).empty() || tokenizer.piece(token).empty()) continue;
    if (other.piece(token) == tokenizer.piece(token)) continue;
    reject("{} has another vocabulary than the model: token {} differs", other_file.path(), token);
  }
}

void report_scores(const Scores& scores, size_t chunks, bool json) {
  const double perplexity = std::exp(scores.loss.mean());
  const double error = perplexity * scores.loss.standard_error();
  const size_t tokens = scores.loss.values().size();
  cli::Json report = cli::Json::object(
      {{"perplexity", perplexity}, {"error", error}, {"chunks", chunks}, {"tokens", tokens}});
  std::string lines = fmt::format("perplexity: {:.4f} +/- {:.4f} ({} tokens in {} chunk{})\n",
                                  perplexity, error, tokens, chunks, chunks == 1 ? "" : "s");
  if (const Samples& divergence = scores.divergence; !divergence.values().empty()) {
    const double reference = std::exp(scores.reference_loss.mean());
    report.set("reference_perplexity", reference)
        .set("kl_divergence", divergence.mean())
        .set("kl_error", divergence.standard_error())
        .set("kl_median", divergence.quantile(0.5))
        .set("kl_99", divergence.quantile(0.99))
        .set("same_top_token", scores.agreement.mean());
    lines += fmt::format(
        "reference's perplexity: {:.4f}\n"
        "KL divergence: {:.6f} +/- {:.6f} (median {:.6f}, 99th percentile {:.6f})\n"
        "same top token: {:.2f}%\n",
        reference, divergence.mean(), divergence.standard_error(), divergence.quantile(0.5),
        divergence.quantile(0.99), 100 * scores.agreement.mean());
  }
  json ? report.print() : fmt::print("{}", lines);
}

class Perplexity : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    model_.declare(options);
    text_.declare(options);
    options.add("--kl-model", reference_path_, "Also give the KL divergence from this model")
        .value("FILE");
    adjustments_.declare(options);
    model_.declare_explain(options);
  }

  void run(cli::Context& context) override {
    const tn::File file(model_.path());
    const text::Tokenizer tokenizer = load_tokenizer(file);
    const auto chunks = text_.read(tokenizer);
    adjustments_.read(file, context);
    std::optional<Model> reference;
    if (!reference_path_.empty()) {
      const tn::File reference_file(reference_path_);
      check_same_vocabulary(tokenizer, reference_file);
      reference = model_.load(reference_file, context);
    }
    Model model = model_.load(file, context);
    adjustments_.apply(model, file, context);
    warn_of_long_context(model, text_.size);
    Scorer scorer(model, reference ? &*reference : nullptr, text_.size, model_.batch(model));
    if (model_.explains({&scorer.pass()})) return;
    {
      cli::Progress progress("perplexity", chunks.size());
      for (const std::vector<Token>& chunk : chunks) {
        scorer.score(chunk);
        progress.advance(1, fmt::format("{:.4f}", std::exp(scorer.scores().loss.mean())));
      }
    }
    report_scores(scorer.scores(), chunks.size(), context.json);
  }

 private:
  ModelOptions model_;
  Adjustments adjustments_;
  ChunkOptions text_;
  std::string reference_path_;
};

const cli::Registration<Perplexity> perplexity_command("perplexity",
                                                       "Measure how well a model predicts a text");

}  // namespace
}  // namespace tenon::model
