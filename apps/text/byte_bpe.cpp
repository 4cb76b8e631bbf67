// Byte-level BPE, as in GPT-2: the bytes of each word merge by a ranked list of pairs.
#include <array>

#include "apps/text/merger.h"
#include "apps/text/pre_tokenizer.h"
#include "apps/text/refuse.h"
#include "apps/text/unicode.h"
#include "apps/text/vocabulary.h"

namespace tenon::text {
namespace {

const WordRules& word_rules_of(const tn::File& file) {
  const auto name = file.get<std::string_view>("tokenizer.ggml.pre", "default");
  std::string known;
  for (const WordRules& rules : known_word_rules()) {
    if (std::find(rules.names.begin(), rules.names.end(), name) != rules.names.end()) return rules;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", rules.names[0]);
  }
  refuse(file.path(), "the pre-tokenizer '{}' is unknown; Tenon has {}", name, known);
}

class ByteBpe : public Scheme {
 public:
  explicit ByteBpe(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), rules_(word_rules_of(vocabulary.file())), words_(rules_) {
    // The vocabulary spells a byte as itself if that is visible, else as a letter from U+0100 on.
    int32_t spare = 0x100;
    for (int32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      const int32_t code = visible ? byte : spare++;
      letters_[byte] = utf8_of(code);
      byte_tokens_[byte] = vocabulary_.find(letters_[byte]);
      bytes_.add(code, byte);
    }
    read_merges();
  }

  void encode(std::string_view text, std::vector<Token>& out) const override {
    Merger merger;
    words_.split(text, [&](std::string_view word) {
      if (const Token token = rules_.whole_words ? whole(word) : -1; token >= 0)
        return out.push_back(token);
      for (size_t i = 0; i < word.size(); ++i) {
        // A few vocabularies lack some bytes, and their own tokenizers leave those out.
        const Token token = byte_tokens_[static_cast<uint8_t>(word[i])];
        if (token >= 0) merger.add(token, i, 1);
      }
      merger.run(
          [&](const Symbol& left, const Symbol& right) {
            const int32_t rank = ranks_.find(pair_key(left.token, right.token));
            return rank < 0 ? Merge{} : Merge{merged_[rank], static_cast<float>(rank)};
          },
          [&](const Symbol& symbol) { out.push_back(symbol.token); });
    });
  }

  void decode(Token token, std::string& out) const override {
    std::string_view text = vocabulary_.text(token);
    if (vocabulary_.kind(token) == TokenKind::user_defined) return void(out += text);
    while (!text.empty()) {
      const Character letter = first_character(text);
      if (const int32_t byte = bytes_.find(letter.code); byte >= 0) {
        out += static_cast<char>(byte);
      } else {
        out += text.substr(0, letter.bytes);
      }
      text.remove_prefix(letter.bytes);
    }
  }

  bool adds_bos_by_default() const override { return rules_.adds_bos; }

 private:
  static uint64_t pair_key(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

  Token whole(std::string_view word) const {
    std::string spelled;
    for (const char byte : word) spelled += letters_[static_cast<uint8_t>(byte)];
    return vocabulary_.find(spelled);
  }

  // A pair that is not made of tokens, or makes none, can never apply.
  void read_merges() {
    const auto merges =
        vocabulary_.file().get<std::vector<std::string_view>>("tokenizer.ggml.merges");
    ranks_ = FlatMap<uint64_t>(merges.size());
    std::string joined;
    for (const std::string_view pair : merges) {
      const size_t space = pair.find(' ', 1);
      if (space == pair.npos) continue;
      const Token left = vocabulary_.find(pair.substr(0, space));
      const Token right = vocabulary_.find(pair.substr(space + 1));
      const Token both = vocabulary_.find(joined.assign(pair).erase(space, 1));
      if (left < 0 || right < 0 || both < 0) continue;
      ranks_.add(pair_key(left, right), static_cast<int32_t>(merged_.size()));
      merged_.push_back(both);
    }
  }

  const Vocabulary& vocabulary_;
  const WordRules& rules_;
  PreTokenizer words_;
  std::array<std::string, 256> letters_;
  std::array<Token, 256> byte_tokens_{};
  FlatMap<int32_t> bytes_{256};  // by their letters
  FlatMap<uint64_t> ranks_;
  std::vector<Token> merged_;  // by rank
};

}  // namespace

std::unique_ptr<Scheme> byte_bpe(const Vocabulary& vocabulary) {
  return std::make_unique<ByteBpe>(vocabulary);
}

}  // namespace tenon::text
