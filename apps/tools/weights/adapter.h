// A LoRA adapter, from a GGUF file or a PEFT folder, in the names and the layout of its base model.
#pragma once

#include <optional>

#include "apps/tools/weights/recoder.h"

namespace tenon::tools {

class Adapter {
 public:
  // What it does to one tensor W: W + scale·(replacement − W) + scale·factor·B·A.
  struct Change {
    std::optional<Source> replacement;  // a module that was saved whole
    std::optional<Source> a;            // [rank, in], or for a table of embeddings [rank, width]
    std::optional<Source> b;            // [out, rank], or [tokens, rank]
    float factor = 1;
  };

  // Checks every name, shape and number against `base`. `cpu` decodes the adapter's weights.
  Adapter(const std::string& path, float scale, const tn::File& base, const tn::Device& cpu);

  // By the base's names. Where the base ties its embeddings, "token_embd.weight" is the input alone
  // and "output.weight" the head alone.
  const std::map<std::string, Change>& changes() const { return changes_; }
  float scale() const { return scale_; }
  const std::vector<std::string>& paths() const { return paths_; }

  // In F32, with both scales applied to B. The change has an A and a B.
  LowRank low_rank(const Change& change) const;

 private:
  void read_gguf(const tn::File& base);
  void check(const std::string& name, const Change& change, const tn::File& base) const;

  std::vector<std::string> paths_;
  tn::File file_;
  float scale_;
  std::shared_ptr<Recoder> decoder_;
  std::map<std::string, Change> changes_;
  std::vector<std::vector<float>> decoded_;  // what some of the sources point to
};

// "FILE:SCALE", as --lora-scaled takes it. Throws cli::UsageError.
std::pair<std::string, float> parse_scaled(const std::string& text);

// Whether a model without "output.weight" may be given one.
bool can_untie(const tn::File& model);

}  // namespace tenon::tools
