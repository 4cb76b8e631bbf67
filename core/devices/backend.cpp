#include "core/devices/backend.h"

#include "loader/library.h"

namespace tenon::core {
namespace {

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

Backend::Backend(std::string file) : path(std::move(file)) {
  const Outcome opened = attempt([&] {
    plugin = loader::open_plugin(path, host_table());
    name = plugin.name;
    version = or_empty(plugin.version);
  });
  if (opened.status != TN_OK) refuse(opened);
}

Backend::Backend(std::string entry, Outcome failure) : path(std::move(entry)) {
  refuse(std::move(failure));
}

Backend::~Backend() {
  if (has_table()) plugin.close(plugin.backend);
}

void Backend::start() {
  const Outcome listed = attempt([&] { list_hardware(); });
  started = listed.status == TN_OK;
  if (!started) refuse(listed);
}

void Backend::refuse(Outcome failure) {
  hardware.clear();
  problem = std::move(failure);
  attempt([&] { log(TN_LOG_INFO, cat(path, " is not loaded: ", problem.message).c_str()); });
}

void Backend::list_hardware() {
  uint32_t count = 0;
  call(plugin.device_count, plugin.backend, &count);
  for (uint32_t index = 0; index < count; ++index) {
    Hardware& device = hardware.emplace_back();
    tn_device_info& info = device.info;
    info.size = sizeof info;
    call(plugin.device_describe, plugin.backend, index, &info);
    device.backend = this;
    device.index = index;
    device.id = count == 1 && info.kind == TN_DEVICE_CPU ? name : cat(name, ':', index);
    device.name = or_empty(info.name);
    device.cannot_plan = or_empty(info.cannot_plan);
    info.id = device.id.c_str();
    info.backend = name.c_str();
    info.name = device.name.c_str();
    info.cannot_plan = device.cannot_plan.c_str();
    if (plugin.allocate == nullptr) info.flags |= TN_DEVICE_HOST_MEMORY;
  }
}

}  // namespace tenon::core
