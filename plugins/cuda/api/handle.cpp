#include "plugins/cuda/api/handle.h"

namespace tenon::cuda::api {
namespace {

constexpr const char* backend_name = "cuda";

template <class Object, class Find, class CoreHandle>
Object& object_behind(Find find, CoreHandle* handle) {
  void* object = nullptr;
  check_host(find(backend_name, handle, &object));
  return *static_cast<Object*>(object);
}

}  // namespace

void check_host(tn_status status) {
  if (status != TN_OK) throw Error(status, sdk::host().last_error());
}

Device& device_of(tn_device* device) {
  return object_behind<Device>(sdk::host().device_object, device);
}
Stream& stream_of(tn_stream* stream) {
  return object_behind<Stream>(sdk::host().stream_object, stream);
}
Event& event_of(tn_event* event) { return object_behind<Event>(sdk::host().event_object, event); }

DeviceRef::DeviceRef(tn_device* handle) : device_(&device_of(handle)) {
  sdk::host().device_retain(handle);
  handle_.reset(handle, sdk::host().device_release);
}

tn_stream* adopt_stream(tn_device* device, std::unique_ptr<Stream> stream) {
  stream->publish();
  tn_stream* handle = nullptr;
  check_host(sdk::host().stream_adopt(device, stream.get(), &handle));
  std::ignore = stream.release();
  return handle;
}

char* buffer_range(tn_buffer* buffer, uint64_t offset, uint64_t bytes, tn_stream* stream) {
  void* address = nullptr;
  uint64_t size = 0;
  check_host(sdk::host().buffer_use(backend_name, buffer, stream, &address, &size));
  if (offset > size || bytes > size - offset) {
    fail(TN_INVALID_ARGUMENT, bytes, " bytes at offset ", offset, " lie outside the buffer's ",
         size);
  }
  return static_cast<char*>(address) + offset;
}

Work::Work(const DeviceRef& device, tn_stream* stream)
    : waits_(stream == nullptr),
      handle_(waits_ ? sdk::host().device_stream(device.handle()) : stream),
      stream_(stream_of(handle_)),
      scope_(stream_.context()) {
  if (&stream_.device() != &*device) {
    fail(TN_INVALID_ARGUMENT,
         "the stream is of another device than this object of cuda:", device->gpu().index,
         ", or of one opened with other options");
  }
  if (stream_.capturing()) captured_ = stream_.captured();
}

}  // namespace tenon::cuda::api
