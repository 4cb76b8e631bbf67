// How a faulty input is refused.
#pragma once

#include <fmt/core.h>
#include <tenon/cpp/base.hpp>

namespace tenon {

// Throws "PATH: message".
template <class... Arguments>
[[noreturn]] void refuse(std::string_view path, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) {
  const std::string message = fmt::vformat(format, fmt::make_format_args(arguments...));
  throw tn::Error(TN_BAD_FILE, fmt::format("{}: {}", path, message));
}

}  // namespace tenon
