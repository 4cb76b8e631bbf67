// A regular expression over UTF-8, in the syntax that Python and tokenizer.json use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace tenon::text {

class Pattern {
 public:
  // Throws tn::Error if `expression` is faulty.
  explicit Pattern(std::string expression);

  // The first match from byte `from` on. `text` must be valid UTF-8.
  std::optional<std::string_view> search(std::string_view text, size_t from) const;

  // Takes any bytes.
  bool occurs_in(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace tenon::text
