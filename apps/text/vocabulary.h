// The tokens of a GGUF file, as it spells them.
#pragma once

#include "apps/text/flat_map.h"
#include "apps/text/tokenizer.h"

namespace tenon::text {

// GGUF's numbers, which are also SentencePiece's.
enum class TokenKind : int32_t { normal = 1, unknown, control, user_defined, unused, byte };

class Vocabulary {
 public:
  explicit Vocabulary(tn::File file);

  const tn::File& file() const { return file_; }
  Token size() const { return static_cast<Token>(texts_.size()); }
  std::string_view text(Token token) const { return texts_[token]; }
  TokenKind kind(Token token) const { return static_cast<TokenKind>(kinds_[token]); }
  bool is_special(Token token) const {
    return kind(token) == TokenKind::control || kind(token) == TokenKind::unknown;
  }

  // The token that plain text can turn into with this spelling, or -1.
  Token find(std::string_view text) const { return plain_.find(text); }

  // The token that the metadata gives a role, such as "bos".
  std::optional<Token> with_role(std::string_view role) const;

  // The longest of the tokens that are matched whole, before any merging, that `text` starts with;
  // or -1.
  Token added_token_at(std::string_view text, bool special_too) const;

 private:
  tn::File file_;
  std::vector<std::string_view> texts_;
  std::vector<int32_t> kinds_;
  FlatMap<std::string_view> plain_;
  std::vector<Token> added_;  // sorted by their texts
};

// A way of turning plain text into tokens.
class Scheme {
 public:
  virtual ~Scheme() = default;
  virtual void encode(std::string_view text, std::vector<Token>& out) const = 0;

  // Appends the bytes that a token of plain text stands for.
  virtual void decode(Token token, std::string& out) const = 0;

  virtual bool adds_bos_by_default() const = 0;
  virtual bool adds_space() const { return false; }
};

// Each keeps a reference to the vocabulary.
std::unique_ptr<Scheme> byte_bpe(const Vocabulary& vocabulary);
std::unique_ptr<Scheme> sentencepiece(const Vocabulary& vocabulary);

}  // namespace tenon::text
