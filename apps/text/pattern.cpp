#include "apps/text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "apps/text/refuse.h"
#include "apps/text/unicode.h"

namespace tenon::text {
namespace {

[[noreturn]] void fail_in_pcre2(std::string_view subject, int error) {
  PCRE2_UCHAR message[200];
  pcre2_get_error_message(error, message, sizeof message);
  refuse(subject, "{}", reinterpret_cast<const char*>(message));
}

}  // namespace

Pattern::Pattern(std::string expression) {
  // PCRE2's \s also takes U+180E, which Unicode and the models' own tokenizers do not.
  for (size_t at = 0; (at = expression.find('\\', at)) != expression.npos; at += 2) {
    const char letter = expression[at + 1];
    if (letter == 's' || letter == 'S')
      expression.replace(at + 1, 1, letter == 's' ? "p{WSpace}" : "P{WSpace}");
  }
  int error = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                            PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail_in_pcre2("the regular expression '" + expression + "'", error);
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // without it, matching is only slower
}

std::optional<std::string_view> Pattern::search(std::string_view text, size_t from) const {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  thread_local const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  // A tokenizer's pattern steps back over a long word a few times, which a fixed limit would
  // refuse.
  pcre2_set_match_limit(limits.get(), std::min<size_t>(10'000'000 + 4 * text.size(), UINT32_MAX));
  const int found = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                from, PCRE2_NO_UTF_CHECK, match.get(), limits.get());
  if (found == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (found < 0) fail_in_pcre2("matching a regular expression", found);
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  return text.substr(bounds[0], bounds[1] - bounds[0]);
}

bool Pattern::occurs_in(std::string_view text) const {
  return search(text.substr(0, valid_prefix(text)), 0).has_value();
}

}  // namespace tenon::text
