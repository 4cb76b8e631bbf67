#include <chrono>

#include "core/devices/device.h"

using namespace tenon;
using namespace tenon::core;

tn_event::~tn_event() {
  if (object && !device->origin.inherited()) device->plugin.event_destroy(*object);
}

void tn_event::wait() const {
  device->check_usable();
  if (object) call(device->plugin.event_wait, *object);
}

TN_DEFINE_OWNERSHIP(event)

tn_status tn_event_create(tn_device* device, uint32_t flags, tn_event** out_event) {
  return api([&] {
    tn_event*& out = TN_GIVEN(out_event);
    TN_GIVEN(device).check_usable();
    check_flags(flags, TN_EVENT_TIMING | TN_EVENT_BLOCKING);
    Ref<tn_event> event = make<tn_event>(*device, flags);
    if (device->asynchronous()) {
      void* object = nullptr;
      call(device->plugin.event_create, device->object, flags, &object);
      event->object = object;
    }
    out = event.detach();
  });
}

tn_device* tn_event_device(const tn_event* event) {
  return event != nullptr ? event->device.get() : nullptr;
}

tn_status tn_event_record(tn_event* event, tn_stream* stream) {
  return api([&] {
    tn_device& device = *TN_GIVEN(event).device;
    const tn_stream& on = stream_on(device, stream);
    if (event->object) {
      call(device.plugin.event_record, *event->object, on.object);
    } else {
      const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      event->nanoseconds = now.count();
    }
    event->recorded.store(true, std::memory_order_release);
  });
}

tn_status tn_event_wait(tn_event* event) {
  return api([&] { TN_GIVEN(event).wait(); });
}

tn_status tn_event_query(tn_event* event, int32_t* out_reached) {
  return api([&] {
    TN_GIVEN(event).device->check_usable();
    int32_t reached = 1;
    if (event->object) call(event->device->plugin.event_query, *event->object, &reached);
    TN_GIVEN(out_reached) = reached;
  });
}

tn_status tn_event_elapsed(tn_event* start, tn_event* end, double* out_seconds) {
  return api([&] {
    double& out = TN_GIVEN(out_seconds);
    const tn_device& device = *TN_GIVEN(start).device;
    if (&TN_GIVEN(end).device->hardware != &device.hardware) {
      fail(TN_INVALID_ARGUMENT, "the events are of ", device.id(), " and of ", end->device->id());
    }
    for (const tn_event* event : {start, end}) {
      if ((event->flags & TN_EVENT_TIMING) == 0) {
        fail(TN_INVALID_ARGUMENT, "both events must be created with TN_EVENT_TIMING");
      }
      if (!event->recorded) fail(TN_INVALID_ARGUMENT, "both events must have been recorded");
      event->wait();
    }
    double seconds = 1e-9 * static_cast<double>(end->nanoseconds - start->nanoseconds);
    if (start->object) call(device.plugin.event_elapsed, *start->object, *end->object, &seconds);
    out = seconds;
  });
}
