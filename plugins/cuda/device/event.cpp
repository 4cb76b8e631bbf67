#include "plugins/cuda/device/event.h"

#include "common/structs.h"

namespace tenon::cuda {

unsigned driver_event_flags(uint32_t flags) {
  check_flags(flags, TN_EVENT_TIMING | TN_EVENT_BLOCKING);
  return ((flags & TN_EVENT_TIMING) != 0 ? 0 : CU_EVENT_DISABLE_TIMING) |
         ((flags & TN_EVENT_BLOCKING) != 0 ? CU_EVENT_BLOCKING_SYNC : 0);
}

SpareEvents::~SpareEvents() {
  clean_up(context_, [&] {
    for (Shelf& shelf : shelves_) {
      while (shelf.count != 0) driver().EventDestroy(shelf.events[--shelf.count]);
    }
  });
}

CUevent SpareEvents::take(unsigned flags) {
  if (const std::lock_guard lock(mutex_); flags < shelves_.size() && shelves_[flags].count != 0) {
    return shelves_[flags].events[--shelves_[flags].count];
  }
  const ContextScope scope(context_);
  CUevent event = nullptr;
  TN_CU(EventCreate, &event, flags);
  return event;
}

void SpareEvents::give_back(unsigned flags, CUevent event) noexcept {
  const std::lock_guard lock(mutex_);
  if (flags < shelves_.size() && shelves_[flags].count < shelves_[flags].events.size()) {
    shelves_[flags].events[shelves_[flags].count++] = event;
  } else {
    clean_up(context_, [&] { driver().EventDestroy(event); });
  }
}

Event::Event(Device& device, unsigned flags)
    : device_(device), flags_(flags), handle_(device.spare_events().take(flags)) {}

Event::Event(Device& device, CUevent handle, std::shared_ptr<void> owner)
    : device_(device),
      flags_(CU_EVENT_INTERPROCESS),
      handle_(handle),
      owner_(std::move(owner)),
      recorded_(true),
      maybe_captured_(true) {}

Event::~Event() {
  if (!owner_) device_.spare_events().give_back(flags_, handle_);
}

CUevent Event::expose() {
  if (!recorded_) {
    record(device_.side_stream());
    wait();
  }
  maybe_captured_ = true;
  return handle_;
}

void Event::record(const Stream& stream) {
  const ContextScope scope(stream.context());
  if (stream.exposed()) maybe_captured_.store(true, std::memory_order_relaxed);
  TN_CU(EventRecord, handle_, stream.handle());
  recorded_.store(true, std::memory_order_release);
}

void Event::hold(Stream& stream) const {
  if (!recorded_) return;
  if (maybe_captured_) stream.expose();  // waiting for a captured event joins its capture
  const ContextScope scope(stream.context());
  TN_CU(StreamWaitEvent, stream.handle(), handle_, 0);
}

void Event::wait() const {
  if (!recorded_) return;
  const ContextScope scope(device_.context());
  const BesideCapture beside;
  TN_CU(EventSynchronize, handle_);
}

bool Event::reached() const {
  if (!recorded_) return true;
  const ContextScope scope(device_.context());
  const BesideCapture beside;
  const CUresult result = driver().EventQuery(handle_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "cuEventQuery");
  return true;
}

double Event::seconds_since(const Event& start) const {
  start.wait();
  wait();
  const ContextScope scope(device_.context());
  float milliseconds = 0;
  TN_CU(EventElapsedTime, &milliseconds, start.handle_, handle_);
  return milliseconds / 1e3;
}

}  // namespace tenon::cuda
