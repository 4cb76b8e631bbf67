#include "core/devices/device.h"

using namespace tenon;
using namespace tenon::core;

tn_device::tn_device(tn_runtime& owner, const Hardware& listed, std::string opened_with)
    : runtime(&owner),
      hardware(listed),
      plugin(listed.backend->plugin),
      options(std::move(opened_with)) {}

void tn_device::open() {
  call(plugin.device_open, plugin.backend, hardware.index, options.c_str(), &object);
  opened_ = true;
  stream.open({});
}

tn_device::~tn_device() {
  runtime->forget(this);
  if (origin.inherited()) {
    runtime->retain();  // the plugin's device stays open, so its backend must too
    return;
  }
  for (const Ref<Queue>& queue : queues_) queue->finish();
  if (opened_) plugin.device_close(object);
}

void tn_device::refuse_inherited() const {
  fail(TN_UNAVAILABLE, id(), " was opened before this process was forked; open it in the child");
}

Ref<Queue> tn_device::add_queue() {
  const std::lock_guard lock(mutex_);
  if (queues_.size() >= sweep_at_) {
    std::erase_if(queues_, [](const Ref<Queue>& queue) {
      const bool ended = queue->ended();
      if (ended) queue->finish();
      return ended;
    });
    sweep_at_ = 2 * queues_.size() + 8;
  }
  return queues_.emplace_back(make<Queue>(plugin, object));
}

void tn_device::wait() {
  check_usable();
  std::unique_lock lock(mutex_);
  const std::vector<Ref<Queue>> queues = queues_;
  lock.unlock();
  for (const Ref<Queue>& queue : queues) queue->drain();
  for (const Ref<Queue>& queue : queues) queue->wait();
}

const void* tenon::core::find_extension(const Backend& backend, const char* name) {
  const tn_plugin& plugin = backend.plugin;
  const void* table =
      plugin.extension != nullptr ? plugin.extension(plugin.backend, name) : nullptr;
  if (table == nullptr) {
    fail(TN_UNSUPPORTED, "the backend '", backend.name, "' has no extension '", name, "'");
  }
  return table;
}

TN_DEFINE_OWNERSHIP(device)

tn_status tn_device_open(tn_runtime* runtime, const char* id, const char* options,
                         tn_device** out_device) {
  return api([&] {
    tn_device*& out = TN_GIVEN(out_device);
    out = tn_runtime::or_default(runtime).open(id, options != nullptr ? options : "").detach();
  });
}

tn_status tn_device_describe(const tn_device* device, tn_device_info* out_info) {
  return api([&] { write_reply(out_info, TN_GIVEN(device).hardware.info, "out_info"); });
}

tn_runtime* tn_device_runtime(const tn_device* device) {
  return device != nullptr ? device->runtime.get() : nullptr;
}

tn_status tn_device_property(tn_device* device, const char* name, int64_t* out_value) {
  return api([&] {
    int64_t& out = TN_GIVEN(out_value);
    TN_GIVEN(device).check_usable();
    given_text(name, "name");
    if (device->plugin.device_property == nullptr) {
      fail(TN_NOT_FOUND, device->id(), " has no property '", name, "'");
    }
    int64_t value = 0;
    call(device->plugin.device_property, device->object, name, &value);
    out = value;
  });
}

tn_stream* tn_device_stream(tn_device* device) {
  return device != nullptr ? &device->stream : nullptr;
}

tn_status tn_device_wait(tn_device* device) {
  return api([&] { TN_GIVEN(device).wait(); });
}

tn_status tn_device_extension(tn_device* device, const char* name, const void** out_table) {
  return api([&] {
    const void*& out = TN_GIVEN(out_table);
    out = find_extension(*TN_GIVEN(device).hardware.backend, given_text(name, "name"));
  });
}
