// Memory for buffers and constants.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/scalar.h"
#include "plugins/cpu/threads/pool.h"

namespace tenon::cpu {

// Aligned to 256 bytes. Large allocations ask for huge pages: weights and caches stream through
// faster without a TLB miss every 4 KB, and fill with far fewer page faults.
class Memory {
 public:
  explicit Memory(uint64_t bytes);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  u8* data() const { return data_; }

 private:
  u8* data_ = nullptr;
  void* mapping_ = nullptr;
  size_t mapped_bytes_ = 0;
};

void copy_bytes(Pool& pool, void* to, const void* from, int64_t bytes);

}  // namespace tenon::cpu
