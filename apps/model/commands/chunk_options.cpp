#include "apps/model/commands/chunk_options.h"

#include "apps/model/failure.h"
#include "apps/text/text_file.h"

namespace tenon::model {

void ChunkOptions::declare(cli::Options& options, bool path_required) {
  options.add("-f,--file", path, "The text").value("FILE").is_required = path_required;
  options.add("-c,--ctx-size", size, "The tokens in a chunk").range(3);
  options.add("--chunk,--from-chunk", first, "Skip this many chunks").range(0);
  options.add("--chunks", limit, "Use at most this many chunks; -1 is all").range(-1);
}

std::vector<std::vector<text::Token>> ChunkOptions::read(const text::Tokenizer& tokenizer) const {
  if (limit == 0) throw cli::UsageError("--chunks 0 leaves nothing to do");
  const std::vector<text::Token> tokens = tokenizer.encode(text::read_text_file(path));
  const int64_t whole = std::ssize(tokens) / size;
  if (whole == 0) {
    reject("{} is too short: it has {} tokens, and one chunk takes {} (-c sets that)", path,
           tokens.size(), size);
  }
  if (first >= whole) reject("--chunk {} skips all {} chunks of {}", first, whole, path);

  std::vector<std::vector<text::Token>> chunks;
  for (int64_t i = first; i < whole && std::ssize(chunks) != limit; ++i) {
    chunks.emplace_back(tokens.begin() + i * size, tokens.begin() + (i + 1) * size);
    if (tokenizer.adds_bos()) chunks.back().front() = tokenizer.bos().value_or(chunks.back()[0]);
  }
  return chunks;
}

}  // namespace tenon::model
