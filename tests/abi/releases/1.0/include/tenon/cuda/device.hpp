// GPUs, contexts, streams, events and memory resources.
#pragma once

#include <tenon/cuda.h>
#include <tenon/cpp/memory.hpp>

namespace tn::inline TN_CPP_VERSION::cuda {

// A GPU that need not be open: nothing here but open() creates a context.
class Gpu {
 public:
  explicit Gpu(uint32_t index, Runtime runtime = {})
      : index_(index), runtime_(std::move(runtime)) {}
  explicit Gpu(const Device& device)
      : Gpu(detail::result<uint32_t>(tn_cuda_device_index, device.get()), device.runtime()) {}

  static Gpu current(const Runtime& runtime = {}) {
    return Gpu(detail::result<uint32_t>(tn_cuda_gpu_current, runtime.get()), runtime);
  }
  static std::vector<Gpu> all(const Runtime& runtime = {}) {
    std::vector<Gpu> gpus;
    const auto count = detail::result<uint32_t>(tn_cuda_gpu_count, runtime.get());
    while (gpus.size() < count) gpus.emplace_back(static_cast<uint32_t>(gpus.size()), runtime);
    return gpus;
  }
  static std::vector<std::string> attribute_names(const Runtime& runtime = {}) {
    std::vector<std::string> names;
    while (const auto* name = detail::result<const char*>(tn_cuda_gpu_attribute_name, runtime.get(),
                                                          static_cast<uint32_t>(names.size()))) {
      names.emplace_back(name);
    }
    return names;
  }

  uint32_t index() const { return index_; }
  Device open(Text options = {}) const {
    return Device::open("cuda:" + std::to_string(index_), options, runtime_);
  }

  tn_cuda_gpu_info info() const { return ask<tn_cuda_gpu_info>(tn_cuda_gpu_describe); }
  std::string name() const { return info().name; }
  std::string uuid() const { return info().uuid; }
  std::string arch() const { return info().arch; }
  int64_t attribute(Text name) const { return ask<int64_t>(tn_cuda_gpu_attribute, name.get()); }
  uint64_t free_memory() const { return ask<uint64_t>(tn_cuda_gpu_free_memory); }
  tn_cuda_gpu_status monitor() const { return ask<tn_cuda_gpu_status>(tn_cuda_gpu_monitor); }
  bool can_access(const Gpu& peer) const {
    return ask<int32_t>(tn_cuda_gpu_can_access, peer.index_) != 0;
  }
  tn_cuda_split split(uint32_t min_sms) const {
    return ask<tn_cuda_split>(tn_cuda_gpu_split, min_sms);
  }

 private:
  template <class Out, class Call, class... Arguments>
  Out ask(Call call, Arguments... arguments) const {
    return detail::result<Out>(call, runtime_.get(), index_, arguments...);
  }

  uint32_t index_;
  Runtime runtime_;
};

// Waits for all the work in the device's primary context, other libraries' too.
inline void wait(const Device& device) { check(tn_cuda_device_wait(device.get())); }

inline void set_peer_access(const Device& device, const Device& peer, bool enabled = true) {
  check(tn_cuda_device_set_peer_access(device.get(), peer.get(), enabled ? 1 : 0));
}

struct Share {
  uint32_t min_sms = 0;
  uint32_t first_group = 0;
  uint32_t group_count = 1;
  bool with_remainder = false;
};

class Context
    : public Handle<Context, tn_cuda_context, tn_cuda_context_retain, tn_cuda_context_release> {
 public:
  Context() = default;
  Context(const Device& device, const Share& share) {
    const tn_cuda_share raw{sizeof raw, share.min_sms, share.first_group, share.group_count,
                            share.with_remainder ? 1 : 0};
    check(tn_cuda_context_create(device.get(), &raw, out()));
  }
  static Context primary(const Device& device) {
    return adopt(detail::result<tn_cuda_context*>(tn_cuda_device_context, device.get()));
  }
  static Context wrap(const Device& device, void* native, tn_release_fn release = nullptr,
                      void* owner = nullptr) {
    return adopt(detail::result<tn_cuda_context*>(tn_cuda_context_wrap, device.get(), native,
                                                  release, owner));
  }

  tn_cuda_context_info info() const {
    return detail::result<tn_cuda_context_info>(tn_cuda_context_describe, get());
  }
  void* native() const { return info().native; }
};

// Both return the context that was current before. Context() is none.
inline Context make_current(const Device& device, const Context& context) {
  return Context::adopt(
      detail::result<tn_cuda_context*>(tn_cuda_make_current, device.get(), context.get()));
}
inline Context make_current(const Device& device) {
  return make_current(device, Context::primary(device));
}

struct StreamOptions {
  int32_t priority = 0;
  bool blocking = false;
  Context context = {};
};

inline Stream create_stream(const Device& device, const StreamOptions& options = {}) {
  const tn_cuda_stream_options raw{sizeof raw, options.priority, options.context.get(),
                                   options.blocking ? 1 : 0};
  return Stream::adopt(detail::result<tn_stream*>(tn_cuda_stream_create, device.get(), &raw));
}
inline Stream default_stream(const Device& device) {
  return Stream::adopt(detail::result<tn_stream*>(tn_cuda_stream_default, device.get()));
}
inline Stream wrap_stream(const Device& device, void* native, tn_release_fn release = nullptr,
                          void* owner = nullptr) {
  return Stream::adopt(
      detail::result<tn_stream*>(tn_cuda_stream_wrap, device.get(), native, release, owner));
}
inline tn_cuda_stream_info info(const Stream& stream) {
  return detail::result<tn_cuda_stream_info>(tn_cuda_stream_describe, stream.get());
}
inline void* native(const Stream& stream) { return info(stream).native; }

// `function` must last until the stream has called it, and must not throw.
template <class Function>
void call(const Stream& stream, Function* function) {
  check(tn_cuda_stream_call(
      stream.get(), [](void* user) noexcept { (*static_cast<Function*>(user))(); },
      const_cast<std::remove_const_t<Function>*>(function)));
}

template <class Pattern>
void fill(const Stream& stream, const Buffer& buffer, Pattern pattern) {
  check(
      tn_cuda_stream_fill(stream.get(), buffer.get(), 0, buffer.bytes(), &pattern, sizeof pattern));
}

struct SharedEvent {
  Event event;
  tn_cuda_event_token token;
};

inline SharedEvent create_shared_event(const Device& device, bool blocking = false) {
  tn_cuda_event_token token{};
  auto* event = detail::result<tn_event*>(tn_cuda_event_create_shared, device.get(),
                                          blocking ? uint32_t{TN_EVENT_BLOCKING} : 0U, &token);
  return {Event::adopt(event), token};
}
inline Event import_event(const Device& device, const tn_cuda_event_token& token) {
  return Event::adopt(detail::result<tn_event*>(tn_cuda_event_import, device.get(), &token));
}
inline Event wrap_event(const Device& device, void* native, uint32_t flags = 0,
                        tn_release_fn release = nullptr, void* owner = nullptr) {
  return Event::adopt(
      detail::result<tn_event*>(tn_cuda_event_wrap, device.get(), native, flags, release, owner));
}
inline void* native(const Event& event) {
  return detail::result<void*>(tn_cuda_event_native, event.get());
}

class Memory
    : public Handle<Memory, tn_cuda_memory, tn_cuda_memory_retain, tn_cuda_memory_release> {
 public:
  Memory() = default;
  Memory(const Device& device, const tn_cuda_memory_options& options) {
    check(tn_cuda_memory_create(device.get(), &options, out()));
  }
  Memory(const Device& device, tn_cuda_memory_kind kind, uint64_t limit_bytes = 0)
      : Memory(device, tn_cuda_memory_options{sizeof(tn_cuda_memory_options), kind, limit_bytes,
                                              nullptr, nullptr, nullptr, nullptr}) {}

  tn_cuda_memory_info info() const {
    return detail::result<tn_cuda_memory_info>(tn_cuda_memory_describe, get());
  }
  void trim() const { check(tn_cuda_memory_trim(get())); }
};

inline Memory memory(const Device& device) {
  return Memory::adopt(detail::result<tn_cuda_memory*>(tn_cuda_device_memory, device.get()));
}
inline void set_memory(const Device& device, const Memory& resource) {
  check(tn_cuda_device_set_memory(device.get(), resource.get()));
}

}  // namespace tn::inline TN_CPP_VERSION::cuda
