// The last few small blocks that were freed on one stream. Later work on that stream may reuse them
// at once, which saves two calls to the driver for each short-lived buffer.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "plugins/cuda/driver/driver.h"

namespace tenon::cuda {

class SpareBlocks {
 public:
  struct Block {
    CUmemoryPool pool = nullptr;
    uint64_t bytes = 0;
    void* address = nullptr;
  };

  SpareBlocks() { blocks_.reserve(most + 1); }  // so that freeing needs no memory

  // Null if there is none of this size.
  void* take(CUmemoryPool pool, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        blocks_, [&](const Block& block) { return block.pool == pool && block.bytes == bytes; });
    if (found == blocks_.end()) return nullptr;
    void* address = found->address;
    blocks_.erase(found);
    return address;
  }

  // Returns the address that the driver must take back instead, if any.
  void* offer(const Block& block) {
    if (block.bytes > largest) return block.address;
    const std::lock_guard lock(mutex_);
    blocks_.push_back(block);
    if (blocks_.size() <= most) return nullptr;
    void* oldest = blocks_.front().address;
    blocks_.erase(blocks_.begin());
    return oldest;
  }

  void free_all(CUstream stream) {
    const std::lock_guard lock(mutex_);
    for (const Block& block : blocks_) driver().MemFreeAsync(device_pointer(block.address), stream);
    blocks_.clear();
  }

 private:
  static constexpr size_t most = 8;
  static constexpr uint64_t largest = 4 << 20;

  std::mutex mutex_;
  std::vector<Block> blocks_;
};

}  // namespace tenon::cuda
