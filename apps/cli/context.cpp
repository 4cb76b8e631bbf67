#include "apps/cli/context.h"

#include <fmt/core.h>
#include <tenon/tenon.hpp>

namespace tenon::cli {
namespace {

// Why the best device is no better than it is.
void note_what_was_passed_over(const tn::Device& chosen) {
  const tn::Runtime runtime;
  if (chosen.info().kind != TN_DEVICE_CPU) return;
  for (const tn_plugin_report& plugin : runtime.plugins()) {
    if (plugin.loaded == 0) note(fmt::format("not loaded: {}: {}", plugin.path, plugin.reason));
  }
  for (const tn_device_info& device : runtime.devices()) {
    if (*device.cannot_plan != 0)
      note(fmt::format("not used: {}: {}", device.id, device.cannot_plan));
  }
}

std::shared_ptr<tn::Device> open_cpu(std::string options, std::optional<int> threads) {
  if (threads) options += fmt::format("{}threads={}", options.empty() ? "" : ",", *threads);
  return std::make_shared<tn::Device>(tn::Device::open("cpu", options));
}

}  // namespace

const tn::Device& Context::device() {
  if (device_) return *device_;
  const tn::Text id = device_id.empty() ? tn::Text() : device_id;
  device_ = std::make_shared<tn::Device>(tn::Device::open(id, device_options));
  // Only now is it known whether -t is this device's concern.
  if (device_->id() == "cpu") device_ = cpu_ = open_cpu(device_options, threads);
  if (device_id.empty()) {
    note(fmt::format("device: {} ({})", device_->id(), device_->name()));
    note_what_was_passed_over(*device_);
  }
  return *device_;
}

const tn::Device& Context::cpu() {
  if (!cpu_) cpu_ = open_cpu("", threads);
  return *cpu_;
}

std::vector<std::string> device_ids() {
  const tn::Runtime runtime;
  std::vector<std::string> ids;
  for (const tn_device_info& device : runtime.devices()) ids.emplace_back(device.id);
  return ids;
}

}  // namespace tenon::cli
