#include "core/devices/device.h"

using namespace tenon;
using namespace tenon::core;

Ref<tn_stream> tn_stream::create(tn_device& device, std::optional<void*> adopted) {
  device.check_usable();
  Ref<tn_stream> stream = make<tn_stream>(device);
  device.retain();
  stream->open(adopted);
  return stream;
}

void tn_stream::open(std::optional<void*> adopted) {
  if (!device.asynchronous()) return;
  queue = device.add_queue();
  if (adopted) {
    object = *adopted;
  } else {
    call(device.plugin.stream_create, device.object, &object);
  }
  queue->open(object);
}

void tn_stream::retain() {
  if (this == &device.stream) return device.retain();
  owners_.fetch_add(1, std::memory_order_relaxed);
}

void tn_stream::release() {
  tn_device& owner = device;
  if (this != &owner.stream) {
    if (owners_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    if (queue) queue->close();
    delete this;
  }
  owner.release();
}

void tn_stream::wait() {
  device.check_usable();
  if (queue) queue->wait();
}

TN_DEFINE_OWNERSHIP(stream)

tn_status tn_stream_create(tn_device* device, tn_stream** out_stream) {
  return api([&] {
    tn_stream*& out = TN_GIVEN(out_stream);
    out = tn_stream::create(TN_GIVEN(device)).detach();
  });
}

tn_device* tn_stream_device(const tn_stream* stream) {
  return stream != nullptr ? &stream->device : nullptr;
}

tn_status tn_stream_wait(tn_stream* stream) {
  return api([&] { TN_GIVEN(stream).wait(); });
}

tn_status tn_stream_wait_event(tn_stream* stream, tn_event* event) {
  return api([&] {
    const tn_device& device = TN_GIVEN(stream).device;
    device.check_usable();
    TN_GIVEN(event).device->check_usable();
    if (event->object && &event->device->plugin == &device.plugin) {
      call(device.plugin.stream_wait_event, stream->object, *event->object);
    } else {
      event->wait();
    }
  });
}
