// Fetching the next weights while the present ones are multiplied.
#pragma once

#include <algorithm>

#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {

// How many bytes a core must have on their way to keep the memory busy.
constexpr int64_t memory_lead = 8192;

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
        left_(upcoming.run_bytes == upcoming.stride ? INT64_MAX : upcoming.run_bytes),
        run_bytes_(upcoming.run_bytes),
        stride_(upcoming.stride) {}

  void set_pace(int64_t bytes_per_step) { pace_ = bytes_per_step; }

  [[gnu::always_inline]] void step(int64_t count = 1) {
    for (due_ += count * pace_; due_ > 0;) {
      const int64_t bytes = std::min((due_ + cache_line - 1) & -cache_line, left_);
      for (int64_t i = 0; i < bytes; i += cache_line)
        __builtin_prefetch(reinterpret_cast<const void*>(at_ + i), 0, 2);
      at_ += bytes;
      due_ -= bytes;
      left_ -= bytes;
      if (left_ == 0) {
        at_ += stride_ - run_bytes_;
        left_ = run_bytes_;
      }
    }
  }

  // As Trickle's, in place of step().
  [[gnu::always_inline]] void fetch(int count) {
    for (int i = 0; i < count; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(at_));
      at_ += pace_;
      left_ -= pace_;
      if (left_ <= 0) [[unlikely]] {
        at_ += stride_ - run_bytes_ + left_;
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

// Before `picks` accesses in no order, which would each wait for memory, if they meet most of it.
inline void prefetch_for_picks(const void* start, int64_t bytes, int64_t picks) {
  if (bytes > std::min<int64_t>(picks * cache_line / 4, 256 << 10)) return;
  for (int64_t i = 0; i < bytes; i += cache_line)
    __builtin_prefetch(static_cast<const char*>(start) + i);
}

// For the innermost loops, where a core that asks for a few lines at once loses a fifth of the
// memory's speed. Each request is `pace` bytes after the last, and at most a line.
struct Trickle {
  uintptr_t at;
  int64_t pace;

  [[gnu::always_inline]] void fetch(int count) {
    for (int i = 0; i < count; ++i, at += pace) {
      __builtin_prefetch(reinterpret_cast<const void*>(at));
      asm volatile("" : "+r"(at) : : "memory");  // or the compiler would gather the requests
    }
  }
};

}  // namespace tenon::cpu
