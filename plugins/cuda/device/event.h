// A point in a stream.
#pragma once

#include <array>

#include "plugins/cuda/device/stream.h"

namespace tenon::cuda {

// Events that are no longer needed, since taking one is several times quicker than creating it.
class SpareEvents {
 public:
  explicit SpareEvents(CUcontext context) : context_(context) {}
  ~SpareEvents();
  SpareEvents(const SpareEvents&) = delete;
  SpareEvents& operator=(const SpareEvents&) = delete;

  // The event may still mark the point that its last user recorded.
  CUevent take(unsigned flags);
  void give_back(unsigned flags, CUevent event) noexcept;

 private:
  struct Shelf {
    std::array<CUevent, 64> events;
    size_t count = 0;
  };

  CUcontext context_;
  std::mutex mutex_;
  std::array<Shelf, CU_EVENT_INTERPROCESS> shelves_;  // by flags; shared events are not kept
};

class Event {
 public:
  // `flags` are the driver's CU_EVENT_*.
  explicit Event(Device& device, unsigned flags = CU_EVENT_DISABLE_TIMING);

  // Takes over another process's event, or with an `owner` borrows any.
  Event(Device& device, CUevent handle, std::shared_ptr<void> owner);

  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // For other CUDA code, which may record the event in a capture.
  CUevent expose();

  void record(const Stream& stream);
  void hold(Stream& stream) const;  // the stream's later work waits for this event
  void wait() const;
  bool reached() const;
  double seconds_since(const Event& start) const;

 private:
  Device& device_;
  unsigned flags_;
  CUevent handle_;
  std::shared_ptr<void> owner_;
  std::atomic<bool> recorded_ = false;  // until then, the driver's event is not asked
  std::atomic<bool> maybe_captured_ = false;
};

// The driver's flags for TN_EVENT_*.
unsigned driver_event_flags(uint32_t flags);

}  // namespace tenon::cuda
