#include "plugins/cpu/device.h"

#include <unistd.h>

#include <fstream>

#include "plugins/cpu/threads/limits.h"
#include "plugins/sdk/host.h"

namespace tenon::cpu {
namespace {

constexpr int most_threads = 1024;

// What follows the colon on the first line of a file in /proc that starts with `key`.
std::string proc_entry(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string name, value; std::getline(file, name, ':') && std::getline(file, value);) {
    if (name.starts_with(key)) return value.erase(0, value.find_first_not_of(' '));
  }
  return "";
}

}  // namespace

Device::Device(std::string_view options)
    : Device(sdk::DeviceOptions("cpu", options, {"threads", "target"})) {}

Device::Device(const sdk::DeviceOptions& options)
    : target(open_target(options.text("target", ""))),
      pool(static_cast<int>(options.integer("threads", default_thread_count(), 1, most_threads))) {}

int64_t Device::property(std::string_view name) const {
  if (name == "threads") return pool.threads();
  if (name == "free_bytes")
    return std::atol(proc_entry("/proc/meminfo", "MemAvailable").c_str()) * 1024;
  fail(TN_NOT_FOUND, "cpu: there is no property '", name, "'; there are threads and free_bytes");
}

std::string processor_name() {
  const std::string model = proc_entry("/proc/cpuinfo", "model name");
  return cat(model.empty() ? "CPU" : model, " (", best_target().name, ")");
}

}  // namespace tenon::cpu
