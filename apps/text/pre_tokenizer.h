// Cuts text into the words inside which byte-level BPE merges.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "apps/text/pattern.h"

namespace tenon::text {

inline constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// A value of tokenizer.ggml.pre.
struct WordRules {
  std::vector<std::string_view> names;     // the first is the usual one
  std::vector<std::string_view> patterns;  // as tokenizer.json spells them; each cuts further
  bool whole_words = false;                // a word that is a token is not merged anew
  bool composes = false;                   // the text is first put in normal form C
  bool adds_bos = false;
};

std::span<const WordRules> known_word_rules();

class PreTokenizer {
 public:
  using Take = std::function<void(std::string_view)>;

  explicit PreTokenizer(const WordRules& rules);

  // The words cover all of the text. Bytes that are not UTF-8 are words of their own.
  void split(std::string_view text, const Take& take) const;

 private:
  void cut(std::string_view text, size_t stage, const Take& take) const;

  bool composes_;
  std::vector<Pattern> patterns_;
};

}  // namespace tenon::text
