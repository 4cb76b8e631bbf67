#pragma once

#include <tenon/buffer.h>

#include "core/devices/device.h"

struct tn_buffer : tenon::core::Counted<tn_buffer> {
  tn_buffer(tn_device& owner, uint64_t size, bool pinned)
      : device(&owner), bytes(size), on_host(pinned || owner.host_memory()) {}
  ~tn_buffer();
  static void dispose(void* object);

  // With a NULL stream, the memory is ready for every stream.
  static tenon::core::Ref<tn_buffer> create(tn_device& device, uint64_t bytes,
                                            tn_stream* stream = nullptr,
                                            tn_memory_kind kind = TN_MEMORY_DEVICE);

  // Orders the buffer's release after the stream's work.
  void use_on(tn_stream& stream) {
    if (stream.capturing()) return stream.keep(*this);
    if (stream.queue) users_.add(*stream.queue);
  }

  // Holds later work on `stream` until the queued work that uses the buffer is done.
  void precede(tn_stream& stream);

  void check_writable() const {
    if (read_only) tenon::fail(TN_INVALID_ARGUMENT, "the memory was lent as read-only");
  }

  // Whether that device's kernels can use the address as it is.
  bool reachable_from(const tn_device& user) const {
    return &device->hardware == &user.hardware || (on_host && user.host_memory());
  }

  // Throws unless the range lies inside the buffer.
  void check_range(uint64_t offset, uint64_t count) const;

  const tenon::core::Ref<tn_device> device;
  const uint64_t bytes;
  const bool on_host;
  char* address = nullptr;
  bool read_only = false;

  // For memory that is not the plugin's: called once the work on it is done.
  tn_release_fn give_back = nullptr;
  void* lender = nullptr;

 private:
  void deallocate_in_order();

  std::optional<void*> memory_;  // the plugin's
  tenon::core::QueueSet users_;
};

namespace tenon::core {

// The alignment of every allocation, and that which a plan needs of a tensor to use it in place.
constexpr uint64_t allocation_alignment = 256;
constexpr uint64_t binding_alignment = 16;

inline uint64_t add_aligned(uint64_t offset, uint64_t bytes) {
  constexpr uint64_t most = INT64_MAX;
  if (offset > most || bytes > most - offset) {
    fail(TN_OUT_OF_MEMORY, "a size of ", bytes, " bytes overflows the address space");
  }
  return (offset + bytes + allocation_alignment - 1) / allocation_alignment * allocation_alignment;
}

}  // namespace tenon::core
