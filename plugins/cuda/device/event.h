// A point in a stream.
#pragma once

#include "plugins/cuda/device/stream.h"

namespace tenon::cuda {

class Event {
 public:
  // `flags` are the driver's CU_EVENT_*.
  explicit Event(Device& device, unsigned flags = CU_EVENT_DISABLE_TIMING);

  // Takes over `handle`, or with an `owner` borrows it.
  Event(Device& device, CUevent handle, std::shared_ptr<void> owner);

  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // For other CUDA code, which may record the event in a capture.
  CUevent expose() {
    maybe_captured_ = true;
    return handle_;
  }

  void record(const Stream& stream);
  void hold(Stream& stream) const;  // the stream's later work waits for this event
  void wait() const;
  bool reached() const;
  double seconds_since(const Event& start) const;

 private:
  Device& device_;
  CUevent handle_ = nullptr;
  std::shared_ptr<void> owner_;
  std::atomic<bool> maybe_captured_ = false;
};

// The driver's flags for TN_EVENT_*.
unsigned driver_event_flags(uint32_t flags);

}  // namespace tenon::cuda
