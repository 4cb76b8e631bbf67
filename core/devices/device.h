// Open devices, with their streams and events.
#pragma once

#include <tenon/device.h>

#include <optional>

#include "core/devices/queue.h"
#include "core/devices/runtime.h"

// A stream's owners also own its device. The device's own stream is a part of it.
struct tn_stream {
  explicit tn_stream(tn_device& owner) : device(owner) {}

  static tenon::core::Ref<tn_stream> create(tn_device& device, std::optional<void*> adopted = {});
  void open(std::optional<void*> adopted);
  void retain();
  void release();
  void wait();

  inline bool capturing() const;

  // Makes the recording of a capturing stream one of the object's owners.
  template <class T>
  void keep(T& needed);

  tn_device& device;
  void* object = nullptr;
  tenon::core::Ref<tenon::core::Queue> queue;  // none if the plugin finishes each call at once

 private:
  std::atomic<uint64_t> owners_{1};
};

struct tn_device : tenon::core::Counted<tn_device> {
  tn_device(tn_runtime& owner, const tenon::core::Hardware& listed, std::string opened_with);
  ~tn_device();

  void open();
  void wait();

  // Throws if the device is not this process's.
  void check_usable() const {
    if (origin.inherited()) refuse_inherited();
  }

  const std::string& id() const { return hardware.id; }
  bool host_memory() const { return hardware.host_memory(); }
  bool asynchronous() const { return plugin.stream_create != nullptr; }
  bool shares_memory_with(const tn_device& other) const {
    return &hardware == &other.hardware || (host_memory() && other.host_memory());
  }

  // A queue that the device waits for until it has ended.
  tenon::core::Ref<tenon::core::Queue> add_queue();

  const tenon::core::Ref<tn_runtime> runtime;
  const tenon::core::Hardware& hardware;
  const tn_plugin& plugin;
  const std::string options;
  const tenon::core::Origin origin;
  void* object = nullptr;
  tn_stream stream{*this};

 private:
  [[noreturn]] void refuse_inherited() const;

  bool opened_ = false;
  std::mutex mutex_;
  std::vector<tenon::core::Ref<tenon::core::Queue>> queues_;
  size_t sweep_at_ = 8;
};

bool tn_stream::capturing() const {
  return device.plugin.stream_capturing != nullptr && device.plugin.stream_capturing(object) != 0;
}

template <class T>
void tn_stream::keep(T& needed) {
  tenon::core::Ref<T> owner(&needed);
  const tn_release_fn let_go = [](void* kept) { static_cast<T*>(kept)->release(); };
  tenon::core::call(device.plugin.stream_keep, object, let_go, owner.get());
  owner.detach();
}

struct tn_event : tenon::core::Counted<tn_event> {
  tn_event(tn_device& owner, uint32_t asked) : device(&owner), flags(asked) {}
  ~tn_event();

  void wait() const;

  const tenon::core::Ref<tn_device> device;
  const uint32_t flags;
  std::optional<void*> object;  // none if the plugin has no events
  std::atomic<bool> recorded{false};
  std::atomic<int64_t> nanoseconds{0};  // when it was recorded, if the plugin has no events
};

namespace tenon::core {

const void* find_extension(const Backend& backend, const char* name);

// `stream`, which must be of this device, or for NULL the device's own.
inline tn_stream& stream_on(tn_device& device, tn_stream* stream) {
  device.check_usable();
  if (stream == nullptr) return device.stream;
  stream->device.check_usable();
  if (&stream->device.hardware != &device.hardware) {
    fail(TN_INVALID_ARGUMENT, "the stream is of ", stream->device.id(),
         stream->device.id() == device.id() ? " in another runtime" : "", ", not of ", device.id());
  }
  return *stream;
}

}  // namespace tenon::core
