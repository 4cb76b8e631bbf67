// A text file cut into independent chunks of tokens, the way that llama.cpp cuts it.
#pragma once

#include "apps/cli/options.h"
#include "apps/text/tokenizer.h"

namespace tenon::model {

struct ChunkOptions {
  void declare(cli::Options& options, bool path_required = true);

  // The tail is dropped. Where the model adds BOS, it replaces each chunk's first token.
  std::vector<std::vector<text::Token>> read(const text::Tokenizer& tokenizer) const;

  std::string path;
  int32_t size = 512;
  int32_t first = 0;
  int32_t limit = -1;
};

}  // namespace tenon::model
