// SentencePiece's BPE: characters merge into the tokens with the highest scores, and what is left
// over becomes tokens for single bytes.
#include <array>
#include <charconv>
#include <cmath>

#include "apps/text/merger.h"
#include "apps/text/refuse.h"
#include "apps/text/unicode.h"
#include "apps/text/vocabulary.h"

namespace tenon::text {
namespace {

constexpr std::string_view space_mark = "\u2581";

class SentencePiece : public Scheme {
 public:
  explicit SentencePiece(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        scores_(
            vocabulary.file().get("tokenizer.ggml.scores", std::vector<float>(vocabulary.size()))),
        adds_space_(vocabulary.file().get("tokenizer.ggml.add_space_prefix", true)),
        unknown_(vocabulary.with_role("unknown").value_or(0)) {
    if (std::ssize(scores_) != vocabulary.size() ||
        std::any_of(scores_.begin(), scores_.end(),
                    [](float score) { return std::isnan(score); })) {
      refuse(vocabulary.file().path(), "tokenizer.ggml.scores must have a number for each token");
    }
    for (int byte = 0; byte < 256; ++byte) {
      byte_tokens_[byte] = vocabulary.find(fmt::format("<0x{:02X}>", byte));
    }
    for (Token token = 0; token < vocabulary.size(); ++token) {
      std::string_view text = vocabulary.text(token);
      while (text.starts_with(space_mark)) text.remove_prefix(space_mark.size());
      spans_words_ |= !vocabulary.is_special(token) && text.find(space_mark) != text.npos;
    }
  }

  void encode(std::string_view plain, std::vector<Token>& out) const override {
    std::string marked(adds_space_ ? space_mark : "");
    for (const char& byte : plain) marked += byte == ' ' ? space_mark : std::string_view(&byte, 1);
    const std::string_view text = marked;

    Merger merger;
    const auto find = [&](const Symbol& left, const Symbol& right) {
      const Token token = vocabulary_.find(text.substr(left.start, left.bytes + right.bytes));
      if (token < 0 || vocabulary_.kind(token) == TokenKind::byte) return Merge{};
      return Merge{token, -scores_[token]};
    };
    const auto emit = [&](const Symbol& symbol) {
      if (symbol.token >= 0) return out.push_back(symbol.token);
      for (const char byte : text.substr(symbol.start, symbol.bytes)) {
        const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
        if (token >= 0) {
          out.push_back(token);
        } else if (out.empty() || out.back() != unknown_) {
          out.push_back(unknown_);
        }
      }
    };

    std::string_view previous;
    for (size_t at = 0; at < text.size(); at += previous.size()) {
      const std::string_view letter = text.substr(at, first_character(text.substr(at)).bytes);
      // Word by word gives the same tokens with a far smaller heap.
      if (!spans_words_ && letter == space_mark && previous != space_mark) merger.run(find, emit);
      merger.add(vocabulary_.find(letter), at, static_cast<uint32_t>(letter.size()));
      previous = letter;
    }
    merger.run(find, emit);
  }

  void decode(Token token, std::string& out) const override {
    std::string_view text = vocabulary_.text(token);
    if (vocabulary_.kind(token) == TokenKind::byte && text.starts_with("<0x")) {
      uint8_t byte = 0;
      std::from_chars(text.data() + 3, text.data() + text.size(), byte, 16);
      return out.push_back(static_cast<char>(byte));
    }
    while (!text.empty()) {
      const bool is_space = text.starts_with(space_mark);
      out += is_space ? ' ' : text[0];
      text.remove_prefix(is_space ? space_mark.size() : 1);
    }
  }

  bool adds_bos_by_default() const override { return true; }
  bool adds_space() const override { return adds_space_; }

 private:
  const Vocabulary& vocabulary_;
  std::vector<float> scores_;
  bool adds_space_;
  Token unknown_;
  bool spans_words_ = false;  // some token has a space after another character
  std::array<Token, 256> byte_tokens_{};
};

}  // namespace

std::unique_ptr<Scheme> sentencepiece(const Vocabulary& vocabulary) {
  return std::make_unique<SentencePiece>(vocabulary);
}

}  // namespace tenon::text
