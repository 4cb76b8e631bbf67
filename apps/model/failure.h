#pragma once

#include <fmt/core.h>
#include <tenon/tenon.hpp>

namespace tenon::model {

template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw tn::Error(TN_INVALID_ARGUMENT, fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace tenon::model
