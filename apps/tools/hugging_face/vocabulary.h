// The tokenizer of a Hugging Face folder, as GGUF's metadata.
#pragma once

#include "apps/text/vocabulary.h"
#include "apps/tools/hugging_face/settings.h"

namespace tenon::tools {

inline constexpr const char* vocabulary_files[] = {"tokenizer.json",
                                                   "tokenizer.model",
                                                   "tokenizer_config.json",
                                                   "special_tokens_map.json",
                                                   "added_tokens.json",
                                                   "vocab.json",
                                                   "merges.txt",
                                                   "generation_config.json",
                                                   "chat_template.jinja"};

// `size` is the number of the model's embeddings, which may be more than the tokenizer uses.
void convert_vocabulary(const std::string& folder, const Settings& config, uint32_t size,
                        tn::Writer& writer);

struct Piece {
  std::string text;
  text::TokenKind kind = text::TokenKind::unused;
  float score = 0;
};

struct SentencePieceModel {
  std::vector<Piece> pieces;
  bool adds_space = true;
};

// Reads tokenizer.model.
SentencePieceModel read_sentencepiece(const std::string& path);

}  // namespace tenon::tools
