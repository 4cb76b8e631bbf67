// A point in a stream.
#pragma once

#include "plugins/cuda/device/stream.h"

namespace tenon::cuda {

class Event {
 public:
  // `flags` are the driver's CU_EVENT_*.
  explicit Event(Device& device, unsigned flags = CU_EVENT_DISABLE_TIMING);
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  CUevent handle() const { return handle_; }

  void record(const Stream& stream);
  void hold(const Stream& stream) const;  // the stream's later work waits for this event
  void wait() const;
  bool reached() const;
  double seconds_since(const Event& start) const;

 private:
  Device& device_;
  CUevent handle_ = nullptr;
};

// The driver's flags for TN_EVENT_*.
unsigned driver_event_flags(uint32_t flags);

}  // namespace tenon::cuda
