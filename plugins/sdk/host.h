// A plugin's side of the boundary with the core.
#pragma once

#include <tenon/plugin.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "common/error.h"

namespace tenon::sdk {

// The first step of tn_plugin_open(): checks the core's version and keeps its table.
tn_status accept_host(const tn_host* host);

// The core's table. Every runtime of a process passes the same functions.
const tn_host& host();

// Runs `body` for a function of the plugin's table, and reports what it throws to the core.
template <class Body>
tn_status guarded(Body&& body) noexcept {
  return guard(host().fail, std::forward<Body>(body));
}

// The "key=value,key=value" that a device is opened with.
class DeviceOptions {
 public:
  // Throws, naming the keys that `backend` has, if the text has another.
  DeviceOptions(std::string_view backend, std::string_view text,
                std::initializer_list<std::string_view> known_keys);

  std::string text(const std::string& key, const std::string& fallback) const;
  int64_t integer(const std::string& key, int64_t fallback, int64_t lowest, int64_t highest) const;

 private:
  std::string backend_;
  std::map<std::string, std::string> values_;
};

}  // namespace tenon::sdk
