// Runtimes, devices, streams and events.
#pragma once

#include <tenon/device.h>
#include <tenon/stream.h>
#include <tenon/cpp/base.hpp>

namespace tn::inline TN_CPP_VERSION {

struct RuntimeOptions {
  std::vector<std::string> directories = {};  // in place of the default ones
  bool search = true;                         // false starts empty, for load_plugin()
};

// Runtime() is the default runtime.
class Runtime : public Handle<Runtime, tn_runtime, tn_runtime_retain, tn_runtime_release> {
 public:
  Runtime() = default;
  static Runtime create(const RuntimeOptions& options = {}) {
    std::vector<const char*> names;
    names.reserve(options.directories.size());
    for (const std::string& directory : options.directories) names.push_back(directory.c_str());
    const tn_runtime_options raw{sizeof raw, options.search ? 0U : uint32_t{TN_RUNTIME_NO_SEARCH},
                                 names.data(), names.size()};
    return adopt(detail::result<tn_runtime*>(tn_runtime_create, &raw));
  }

  void load_plugin(Text path) const { check(tn_runtime_load_plugin(get(), path.get())); }

  // The load report. Its strings, and those of devices(), last as long as the runtime.
  std::vector<tn_plugin_report> plugins() const {
    return list(tn_runtime_plugin_count, tn_runtime_plugin_report);
  }
  std::vector<tn_device_info> devices() const {
    return list(tn_runtime_device_count, tn_runtime_device_info);
  }
  std::vector<std::string> directories() const {
    std::vector<std::string> names;
    for (uint32_t i = 0; const char* name = tn_runtime_directory(get(), i); ++i) {
      names.emplace_back(name);
    }
    return names;
  }

  template <class Table>
  const Table& extension(Text backend, Text name) const {
    return *static_cast<const Table*>(
        detail::result<const void*>(tn_runtime_extension, get(), backend.get(), name.get()));
  }

 private:
  template <class Info>
  std::vector<Info> list(tn_status (*count)(tn_runtime*, uint32_t*),
                         tn_status (*item)(tn_runtime*, uint32_t, Info*)) const {
    std::vector<Info> infos(detail::result<uint32_t>(count, get()));
    for (uint32_t i = 0; i < infos.size(); ++i) infos[i] = detail::result<Info>(item, get(), i);
    return infos;
  }
};

class Stream;
class Event;

class Device : public Handle<Device, tn_device, tn_device_retain, tn_device_release> {
 public:
  static Device open(Text id, Text options = {}, const Runtime& runtime = {}) {
    return adopt(
        detail::result<tn_device*>(tn_device_open, runtime.get(), id.get(), options.get()));
  }
  static Device best(Text options = {}, const Runtime& runtime = {}) {
    return open({}, options, runtime);
  }

  tn_device_info info() const { return detail::result<tn_device_info>(tn_device_describe, get()); }
  std::string id() const { return info().id; }
  std::string name() const { return info().name; }
  Runtime runtime() const { return Runtime::share(tn_device_runtime(get())); }
  int64_t property(Text name) const {
    return detail::result<int64_t>(tn_device_property, get(), name.get());
  }
  inline Stream stream() const;
  void wait() const { check(tn_device_wait(get())); }

  template <class Table>
  const Table& extension(Text name) const {
    return *static_cast<const Table*>(
        detail::result<const void*>(tn_device_extension, get(), name.get()));
  }
};

// Given as an argument, Stream() means: use the device's own stream, and wait.
class Stream : public Handle<Stream, tn_stream, tn_stream_retain, tn_stream_release> {
 public:
  Stream() = default;
  explicit Stream(const Device& device) { check(tn_stream_create(device.get(), out())); }

  Device device() const { return Device::share(tn_stream_device(get())); }
  void wait() const { check(tn_stream_wait(get())); }
  inline void wait(const Event& event) const;
};

struct EventOptions {
  bool timing = false;
  bool blocking = false;
};

class Event : public Handle<Event, tn_event, tn_event_retain, tn_event_release> {
 public:
  Event() = default;
  explicit Event(const Device& device, EventOptions options = {}) {
    const uint32_t flags =
        (options.timing ? TN_EVENT_TIMING : 0) | (options.blocking ? TN_EVENT_BLOCKING : 0);
    check(tn_event_create(device.get(), flags, out()));
  }

  Device device() const { return Device::share(tn_event_device(get())); }
  void record(const Stream& stream = {}) const { check(tn_event_record(get(), stream.get())); }
  void wait() const { check(tn_event_wait(get())); }
  bool reached() const { return detail::result<int32_t>(tn_event_query, get()) != 0; }
  double seconds_since(const Event& start) const {
    return detail::result<double>(tn_event_elapsed, start.get(), get());
  }
};

inline Stream Device::stream() const { return Stream::share(tn_device_stream(get())); }
inline void Stream::wait(const Event& event) const {
  check(tn_stream_wait_event(get(), event.get()));
}

}  // namespace tn::inline TN_CPP_VERSION
