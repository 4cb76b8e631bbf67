// What the passes of a plan have to work with, when they are made and when they run.
#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "plugins/cpu/device.h"
#include "plugins/cpu/weights/constant.h"
#include "plugins/sdk/schedule.h"

namespace tenon::cpu {

using Symbols = std::span<const int64_t>;

struct Setup {
  const Target& target;
  int threads;
  const sdk::Schedule& schedule;

  const sdk::Storage& storage(sdk::StorageId id) const { return schedule.storages[id]; }
  int64_t largest(const Size& size) const { return size.largest(schedule.bounds); }
};

// An index that pointed outside its axis. Any thread may report one.
struct BadIndex {
  std::atomic<bool> found = false;
  int64_t index = 0;
  int64_t limit = 0;

  bool check(int64_t value, int64_t size) {
    if (value >= 0 && value < size) return true;
    if (!found.exchange(true)) {
      index = value;
      limit = size;
    }
    return false;
  }
};

struct Context {
  const tn_run& run;
  Pool& pool;
  u8* scratch;  // for the pass that is running
  BadIndex& bad_index;

  template <class T = u8>
  T* address(const sdk::Storage& storage) const {
    const auto* constant = static_cast<const Constant*>(storage.constant);
    return static_cast<T*>(constant != nullptr ? constant->data() : storage.address(run));
  }
};

// Lays out scratch memory: add() gives the offset of each part.
class ScratchLayout {
 public:
  int64_t add(int64_t part_bytes) {
    return std::exchange(bytes_, bytes_ + round_up(part_bytes, 2 * cache_line));
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace tenon::cpu
