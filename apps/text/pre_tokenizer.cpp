#include "apps/text/pre_tokenizer.h"

#include "apps/text/unicode.h"

namespace tenon::text {
namespace {

constexpr std::string_view llama3_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen2_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view tekken_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

}  // namespace

std::span<const WordRules> known_word_rules() {
  static const WordRules all[] = {
      {.names = {"gpt-2", "phi-2", "mpt", "olmo"}, .patterns = {gpt2_pattern}},
      {.names = {"smollm", "starcoder", "refact", "command-r"},
       .patterns = {R"(\p{N})", gpt2_pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3"},
       .patterns = {llama3_pattern},
       .whole_words = true,
       .adds_bos = true},
      {.names = {"smaug-bpe", "dbrx"}, .patterns = {llama3_pattern}},
      {.names = {"qwen2", "deepseek-r1-qwen"}, .patterns = {qwen2_pattern}, .composes = true},
      {.names = {"tekken"}, .patterns = {tekken_pattern}, .whole_words = true, .adds_bos = true},
      {.names = {"default"},
       .patterns = {R"([\p{P}\$\+<=>\^~\|]+)", gpt2_pattern, R"(\p{N}+)", "[0-9]{3}"}}};
  return all;
}

PreTokenizer::PreTokenizer(const WordRules& rules) : composes_(rules.composes) {
  for (const std::string_view pattern : rules.patterns)
    patterns_.emplace_back(std::string(pattern));
}

void PreTokenizer::cut(std::string_view text, size_t stage, const Take& take) const {
  if (text.empty()) return;
  if (stage == patterns_.size()) return take(text);
  size_t done = 0;
  while (done < text.size()) {
    const std::optional<std::string_view> word = patterns_[stage].search(text, done);
    if (!word) break;
    const size_t start = word->data() - text.data();
    cut(text.substr(done, start - done), stage + 1, take);
    cut(*word, stage + 1, take);
    done = start + word->size();
  }
  cut(text.substr(done), stage + 1, take);
}

void PreTokenizer::split(std::string_view text, const Take& take) const {
  while (!text.empty()) {
    const std::string_view valid = text.substr(0, valid_prefix(text));
    if (valid.empty()) {
      take(text.substr(0, 1));
    } else if (composes_) {
      cut(composed(valid), 0, take);
    } else {
      cut(valid, 0, take);
    }
    text.remove_prefix(std::max<size_t>(valid.size(), 1));
  }
}

}  // namespace tenon::text
