// The options of every command that runs a model, and the loading that they describe.
#pragma once

#include "apps/cli/command.h"
#include "apps/model/pass.h"
#include "apps/text/tokenizer.h"

namespace tenon::model {

class ModelOptions {
 public:
  void declare(cli::Options& options, bool path_required = true);
  void declare_explain(cli::Options& options);

  const std::string& path() const { return path_; }
  Model load(const tn::File& file, cli::Context& context) const;

  // The most tokens in one step.
  int64_t batch(const Model& model) const;

  // With --explain, prints the passes' plans and returns true: the command then does nothing else.
  bool explains(const std::vector<Pass*>& passes) const;

 private:
  std::string path_;
  std::optional<int32_t> gpu_layers_;
  std::optional<int32_t> batch_;
  std::string explain_;
};

// Checks the model's metadata first, so that a file that is no model is called that.
text::Tokenizer load_tokenizer(const tn::File& file);

// A file to write, which may replace neither the model nor any of `other_inputs`.
tn::Writer open_output(const std::string& path, const tn::File& model,
                       std::vector<std::string> other_inputs);

// Notes on stderr when a context is longer than the model was trained for.
void warn_of_long_context(const Model& model, int64_t context);

}  // namespace tenon::model
