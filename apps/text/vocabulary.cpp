#include "apps/text/vocabulary.h"

#include <algorithm>

#include "apps/text/refuse.h"

namespace tenon::text {

Vocabulary::Vocabulary(tn::File file)
    : file_(std::move(file)),
      texts_(file_.get<std::vector<std::string_view>>("tokenizer.ggml.tokens")),
      kinds_(file_.get("tokenizer.ggml.token_type", std::vector<int32_t>(texts_.size(), 1))),
      plain_(texts_.size()) {
  if (texts_.empty() || kinds_.size() != texts_.size()) {
    refuse(file_.path(), "the vocabulary has {} tokens and {} token types", size(), kinds_.size());
  }
  for (Token token = 0; token < size(); ++token) {
    if (text(token).empty()) continue;
    if (is_special(token) || kind(token) == TokenKind::user_defined) added_.push_back(token);
    if (!is_special(token) && kind(token) != TokenKind::unused) plain_.add(text(token), token);
  }
  std::stable_sort(added_.begin(), added_.end(),
                   [&](Token a, Token b) { return text(a) < text(b); });
}

std::optional<Token> Vocabulary::with_role(std::string_view role) const {
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
  const int64_t token = file_.get<int64_t>(key, -1);
  if (token == -1 || token == UINT32_MAX) return std::nullopt;
  if (token < 0 || token >= size()) {
    refuse(file_.path(), "{} is {}, but there are {} tokens", key, token, size());
  }
  return static_cast<Token>(token);
}

Token Vocabulary::added_token_at(std::string_view start, bool special_too) const {
  Token longest = -1;
  auto low = added_.begin();
  auto high = added_.end();
  for (size_t depth = 0; depth < start.size() && low != high; ++depth) {
    const auto order = [&](Token token) {
      return text(token).substr(depth, 1).compare(start.substr(depth, 1));
    };
    low = std::partition_point(low, high, [&](Token token) { return order(token) < 0; });
    high = std::partition_point(low, high, [&](Token token) { return order(token) == 0; });
    if (low != high && text(*low).size() == depth + 1 && (special_too || !is_special(*low))) {
      longest = *low;
    }
  }
  return longest;
}

}  // namespace tenon::text
