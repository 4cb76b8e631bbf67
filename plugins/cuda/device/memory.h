// Where a device's memory comes from.
#pragma once

#include "plugins/cuda/device/stream.h"

namespace tenon::cuda {

// Allocation and release are ordered on a stream. Addresses are aligned to 256 bytes.
class MemoryResource {
 public:
  virtual ~MemoryResource() = default;

  virtual void* allocate(uint64_t bytes, Stream& stream) = 0;
  virtual void deallocate(void* address, uint64_t bytes, Stream& stream) = 0;
};

// A pool that keeps freed memory for reuse. A `limit` of 0 is none.
std::shared_ptr<MemoryResource> pool_memory(Device& device, uint64_t limit);
std::shared_ptr<MemoryResource> plain_memory(Device& device);
std::shared_ptr<MemoryResource> pinned_memory(Device& device);

// Memory outside any stream's order, for a plan's or a constant's own use. It may be allocated
// during a capture. Releasing it waits for the GPU.
std::shared_ptr<void> allocate_plain(const Device& device, uint64_t bytes);

// The same for host memory, which the GPU addresses as the host does.
std::shared_ptr<void> allocate_pinned(CUcontext context, uint64_t bytes);

}  // namespace tenon::cuda
