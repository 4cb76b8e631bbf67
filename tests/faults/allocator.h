// This program's operator new and aligned_alloc, which every library in it uses too.
#pragma once

#include <atomic>
#include <cstdint>

struct Allocator {
  std::atomic<int64_t> made, live;     // `live` counts those of operator new
  std::atomic<int64_t> until_failure;  // the allocation that takes it from 1 to 0 fails
  std::atomic<bool> stays_exhausted;   // and then all later ones do
  std::atomic<bool> exhausted;
};

inline Allocator allocator;
