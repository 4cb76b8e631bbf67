// Where a device's memory comes from.
#pragma once

#include <tenon/cuda/memory.h>

#include "plugins/cuda/device/stream.h"

namespace tenon::cuda {

class MemoryResource {
 public:
  // A `limit` of 0 is none.
  MemoryResource(Device& device, tn_cuda_memory_kind kind, uint64_t limit)
      : device_(device), kind_(kind), limit_(limit) {}
  virtual ~MemoryResource() = default;

  // Both are ordered on the stream, and addresses are aligned to 256 bytes. Memory for a capturing
  // stream is allocated at once and not by its graph, so that it is the same at every launch. It
  // cannot be released on such a stream.
  void* allocate(uint64_t bytes, Stream& stream);
  void deallocate(void* address, uint64_t bytes, Stream& stream);

  Device& device() const { return device_; }
  virtual tn_cuda_memory_info describe() const;
  virtual void trim() {}
  virtual void set_access(int /*peer*/, bool /*enabled*/) {}

 private:
  // Both are called with the stream's context current. take() returns null when memory runs out.
  virtual void* take(uint64_t bytes, Stream& stream) = 0;
  virtual void give_back(void* address, uint64_t bytes, Stream& stream) = 0;

  Device& device_;
  tn_cuda_memory_kind kind_;
  uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<uint64_t> peak_ = 0;
};

std::shared_ptr<MemoryResource> pool_memory(Device& device, uint64_t limit);
std::shared_ptr<MemoryResource> plain_memory(Device& device, uint64_t limit);
std::shared_ptr<MemoryResource> pinned_memory(Device& device, uint64_t limit);

// Memory outside any stream's order, for a plan's or a constant's own use. It may be allocated
// during a capture. Releasing it waits for the GPU.
std::shared_ptr<void> allocate_plain(const Device& device, uint64_t bytes);

// The same for host memory, which the GPU addresses as the host does.
std::shared_ptr<void> allocate_pinned(CUcontext context, uint64_t bytes);

}  // namespace tenon::cuda
