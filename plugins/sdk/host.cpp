#include "plugins/sdk/host.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <mutex>

namespace tenon::sdk {
namespace {

tn_host host_table;

}  // namespace

tn_status accept_host(const tn_host* host) {
  if (TN_ABI_MAJOR_OF(host->abi_version) != TN_ABI_MAJOR) {
    return host->fail(TN_UNSUPPORTED, "the plugin was built for another major version of Tenon");
  }
  static std::once_flag kept;
  std::call_once(kept, [&] {
    std::memcpy(&host_table, host, std::min<size_t>(host->size, sizeof host_table));
  });
  return TN_OK;
}

const tn_host& host() { return host_table; }

DeviceOptions::DeviceOptions(std::string_view backend, std::string_view text,
                             std::initializer_list<std::string_view> known_keys)
    : backend_(backend) {
  std::istringstream items{std::string(text)};
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const size_t equals = item.find('=');
    const std::string key = item.substr(0, equals);
    if (std::ranges::find(known_keys, key) == known_keys.end()) {
      std::string known;
      for (const std::string_view name : known_keys) known += cat(known.empty() ? "" : ", ", name);
      fail(TN_INVALID_ARGUMENT, backend, ": unknown option '", key, "'; the options are ", known);
    }
    if (equals == std::string::npos) {
      fail(TN_INVALID_ARGUMENT, backend, ": option '", key, "' needs a value, as in ", key, "=...");
    }
    values_[key] = item.substr(equals + 1);
  }
}

std::string DeviceOptions::text(const std::string& key, const std::string& fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : found->second;
}

int64_t DeviceOptions::integer(const std::string& key, int64_t fallback, int64_t lowest,
                               int64_t highest) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return fallback;
  const std::string& digits = found->second;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || value < lowest ||
      value > highest) {
    fail(TN_INVALID_ARGUMENT, backend_, ": option '", key, "' takes a whole number from ", lowest,
         " to ", highest, ", not '", digits, "'");
  }
  return value;
}

}  // namespace tenon::sdk
