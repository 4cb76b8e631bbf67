// The functions that the core offers plugins.
#include "core/memory/buffer.h"

namespace tenon::core {
namespace {

// Their failures are those of the extension's call, so no name goes before the message.
template <class Body>
tn_status for_plugin(Body&& body) {
  return api(body, "");
}

void check_backend(const char* backend, const tn_device& device, const char* what) {
  device.check_usable();
  if (device.hardware.backend->name != given_text(backend, "backend")) {
    fail(TN_INVALID_ARGUMENT, "the ", what, " is of ", device.id(),
         ", and this call needs one of the backend '", backend, "'");
  }
}

tn_status host_device_object(const char* backend, tn_device* device, void** out_device) {
  return for_plugin([&] {
    check_backend(backend, TN_GIVEN(device), "device");
    *out_device = device->object;
  });
}

tn_status host_stream_object(const char* backend, tn_stream* stream, void** out_stream) {
  return for_plugin([&] {
    check_backend(backend, TN_GIVEN(stream).device, "stream");
    *out_stream = stream->object;
  });
}

tn_status host_event_object(const char* backend, tn_event* event, void** out_event) {
  return for_plugin([&] {
    check_backend(backend, *TN_GIVEN(event).device, "event");
    event->recorded = true;  // the plugin may record it without the core
    *out_event = event->object.value_or(nullptr);
  });
}

tn_status host_buffer_use(const char* backend, tn_buffer* buffer, tn_stream* stream,
                          void** out_address, uint64_t* out_bytes) {
  return for_plugin([&] {
    check_backend(backend, *TN_GIVEN(buffer).device, "buffer");
    if (stream != nullptr) buffer->use_on(*stream);
    if (out_address != nullptr) *out_address = buffer->address;
    if (out_bytes != nullptr) *out_bytes = buffer->bytes;
  });
}

tn_status host_buffer_check_writable(const tn_buffer* buffer) {
  return for_plugin([&] { TN_GIVEN(buffer).check_writable(); });
}

tn_status host_stream_adopt(tn_device* device, void* stream, tn_stream** out_stream) {
  return for_plugin([&] {
    tn_stream*& out = TN_GIVEN(out_stream);
    out = tn_stream::create(TN_GIVEN(device), stream).detach();
  });
}

tn_status host_event_adopt(tn_device* device, void* event, uint32_t flags, tn_event** out_event) {
  return for_plugin([&] {
    tn_event*& out = TN_GIVEN(out_event);
    out = new tn_event(TN_GIVEN(device), flags);
    out->object = event;
    out->recorded = true;
  });
}

}  // namespace

const tn_host& host_table() {
  static constexpr tn_host table{
      .size = sizeof(tn_host),
      .abi_version = TN_ABI_VERSION,
      .fail = tn_set_error,
      .log = log,
      .last_error = tn_last_error,
      .op_name = tn_op_name,
      .type_name = tn_type_name,
      .type_block_size = tn_type_block_size,
      .type_block_bytes = tn_type_block_bytes,
      .tensor_describe = tn_tensor_describe,
      .device_object = host_device_object,
      .stream_object = host_stream_object,
      .event_object = host_event_object,
      .buffer_use = host_buffer_use,
      .buffer_check_writable = host_buffer_check_writable,
      .stream_adopt = host_stream_adopt,
      .event_adopt = host_event_adopt,
      .device_retain = tn_device_retain,
      .device_release = tn_device_release,
      .stream_retain = tn_stream_retain,
      .stream_release = tn_stream_release,
      .buffer_retain = tn_buffer_retain,
      .buffer_release = tn_buffer_release,
      .stream_device = tn_stream_device,
      .buffer_device = tn_buffer_device,
      .device_stream = tn_device_stream,
      .device_wait = tn_device_wait,
  };
  return table;
}

}  // namespace tenon::core
