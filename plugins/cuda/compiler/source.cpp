#include "plugins/cuda/compiler/source.h"

#include <algorithm>

namespace tenon::cuda {
namespace {

constexpr std::string_view blanks = " \t\r\n\\";

// `rest` is what follows the word "include" of a directive.
bool names_outside_file(std::string_view rest, const std::vector<Header>& headers) {
  rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
  const bool angled = rest.starts_with('<');
  if (!angled && !rest.starts_with('"')) return true;  // a macro could name anything
  const std::string_view name = rest.substr(1, rest.find_first_of(">\"\n", 1) - 1);
  if (std::ranges::find(headers, name, &Header::name) != headers.end()) return false;
  return !angled || name.starts_with('/') || name.find("..") != std::string_view::npos;
}

bool includes_outside_file(std::string_view text, const std::vector<Header>& headers) {
  constexpr std::string_view word = "include";
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    std::string_view before = text.substr(0, at);
    before = before.substr(0, before.find_last_not_of(blanks) + 1);
    std::string_view rest = text.substr(at + word.size());
    if (before.ends_with("__has_") && rest.starts_with('(')) {
      rest.remove_prefix(1);
    } else if (!before.ends_with('#') && !before.ends_with("*/")) {
      continue;
    }
    if (names_outside_file(rest, headers)) return true;
  }
  return false;
}

bool option_names_files(std::string_view option) {
  option.remove_prefix(std::min(option.find_first_not_of("- "), option.size()));
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"I", "include", "pre-include", "pch", "use-pch",
                                              "create-pch", "time", "fdevice-time-trace"},
      [&](std::string_view start) { return option.starts_with(start); });
}

}  // namespace

bool may_touch_files(const Compilation& compilation) {
  const auto& headers = compilation.headers;
  return std::ranges::any_of(compilation.options, option_names_files) ||
         includes_outside_file(compilation.source, headers) ||
         std::ranges::any_of(headers, [&](const Header& header) {
           return includes_outside_file(header.text, headers);
         });
}

}  // namespace tenon::cuda
