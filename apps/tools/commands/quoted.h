#pragma once

#include <fmt/format.h>

namespace tenon::tools {

// In quotes, with escapes for whatever a terminal would act on or could not show.
inline std::string quoted_text(std::string_view text) { return fmt::format("{:?}", text); }

// The same, but only if it has such characters.
inline std::string printable(std::string_view text) {
  const std::string escaped = quoted_text(text);
  return escaped.size() == text.size() + 2 ? std::string(text) : escaped;
}

}  // namespace tenon::tools
