// Text to tokens and back, by the vocabulary in a GGUF file.
#pragma once

#include <tenon/formats.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::text {

using Token = int32_t;

struct EncodeOptions {
  bool add_special = true;     // add BOS (and EOS) if the model asks for them
  bool parse_special = false;  // read "<|im_end|>" and the like as control tokens, not as text
};

// Byte-level BPE or SentencePiece. Copies share their tables, and any thread may use one.
class Tokenizer {
 public:
  // Throws tn::Error if the file has no vocabulary, a faulty one, or one of an unknown kind.
  explicit Tokenizer(const tn::File& file);

  // Any bytes can be encoded, valid UTF-8 or not.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;

  // The bytes of a token, which may be part of a character. A control token has none unless
  // `show_special`. The view lasts as long as the tokenizer.
  std::string_view piece(Token token, bool show_special = false) const;

  // The pieces joined, less the space that SentencePiece puts before a text.
  std::string decode(const std::vector<Token>& tokens, bool show_special = false) const;

  int32_t size() const;
  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  bool adds_bos() const;

  // Whether a model that yields this token has finished: EOS, the end of a turn and the like.
  bool ends_generation(Token token) const;

 private:
  struct Tables;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace tenon::text
