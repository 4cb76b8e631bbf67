// Fetching the next weights while the present ones are multiplied.
#pragma once

#include "common/scalar.h"
#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {

// Memory that will be needed soon: runs of bytes, `stride` apart, without end. It may lie outside
// the tensor, or anywhere else, since a prefetch never faults.
struct Upcoming {
  uintptr_t start = 0;
  int64_t run_bytes = INT64_MAX;
  int64_t stride = 0;
};

// Asks for it at a steady pace, since a burst would stall the CPU and a pause would idle the
// memory.
class Prefetcher {
 public:
  explicit Prefetcher(const Upcoming& upcoming = {})
      : at_(upcoming.start),
        left_(upcoming.run_bytes),
        run_bytes_(upcoming.run_bytes),
        stride_(upcoming.stride) {}

  void set_pace(int64_t bytes_per_step) { pace_ = bytes_per_step; }

  [[gnu::always_inline]] void step(int64_t count = 1) {
    for (due_ += count * pace_; due_ > 0;) {
      __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);
      if (left_ > cache_line) {
        at_ += cache_line;
        left_ -= cache_line;
        due_ -= cache_line;
      } else {
        at_ += left_ - run_bytes_ + stride_;
        due_ -= left_;
        left_ = run_bytes_;
      }
    }
  }

 private:
  uintptr_t at_;
  int64_t left_;  // of the run
  int64_t run_bytes_;
  int64_t stride_;
  int64_t pace_ = 0;
  int64_t due_ = 0;
};

}  // namespace tenon::cpu
