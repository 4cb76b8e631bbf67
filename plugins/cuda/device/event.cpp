#include "plugins/cuda/device/event.h"

namespace tenon::cuda {

unsigned driver_event_flags(uint32_t flags) {
  return ((flags & TN_EVENT_TIMING) != 0 ? 0 : CU_EVENT_DISABLE_TIMING) |
         ((flags & TN_EVENT_BLOCKING) != 0 ? CU_EVENT_BLOCKING_SYNC : 0);
}

Event::Event(Device& device, unsigned flags) : device_(device) {
  const ContextScope scope(device_.context());
  TN_CU(EventCreate, &handle_, flags);
}

Event::Event(Device& device, CUevent handle, std::shared_ptr<void> owner)
    : device_(device), handle_(handle), owner_(std::move(owner)), maybe_captured_(true) {}

Event::~Event() {
  if (!owner_) clean_up(device_.context(), [&] { driver().EventDestroy(handle_); });
}

void Event::record(const Stream& stream) {
  const ContextScope scope(stream.context());
  if (stream.exposed()) maybe_captured_ = true;
  TN_CU(EventRecord, handle_, stream.handle());
}

void Event::hold(Stream& stream) const {
  if (maybe_captured_) stream.expose();  // waiting for a captured event joins its capture
  const ContextScope scope(stream.context());
  TN_CU(StreamWaitEvent, stream.handle(), handle_, 0);
}

void Event::wait() const {
  const ContextScope scope(device_.context());
  TN_CU(EventSynchronize, handle_);
}

bool Event::reached() const {
  const ContextScope scope(device_.context());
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
