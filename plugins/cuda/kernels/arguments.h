// What every built-in kernel is launched with. Host code and GPU code both include this.
#pragma once

#include "common/scalar.h"
#include "plugins/cuda/device/fault.h"

namespace tenon::cuda {

constexpr int number_count = 14;

// The next product's weights, of which the first `bytes` of each tile are worth fetching early.
struct Upcoming {
  const char* matrices[2];  // the second may be null
  u32 tiles, tile_bytes;
  u64 bytes;
};

// The symbols' values and the storages' addresses follow, as many as the kernel uses.
struct CommonArguments {
  Fault* fault;
  char* scratch;  // in the arena, free for any one group
  u32* tickets;   // counters that are zero before and after each kernel
  u64* clock;     // if not null, where the kernel notes when its inputs were ready
  Upcoming upcoming;
  i64 numbers[number_count];
};

}  // namespace tenon::cuda
