/* Buffers: untyped memory.
 *
 * A call that takes a stream queues its work there, and host memory that it names must stay as it
 * is until the stream gets that far. With NULL it uses the device's own stream and waits. */
#ifndef TENON_BUFFER_H
#define TENON_BUFFER_H

#include <tenon/base.h>

TN_BEGIN_DECLS

typedef int32_t tn_memory_kind;
enum {
  TN_MEMORY_DEVICE = 1,
  TN_MEMORY_PINNED = 2 /* host memory that the device reads and writes directly */
};

/* Allocation is ordered on `stream`; release is ordered after all the work that uses the buffer.
 * The contents start undefined. */
TN_API tn_status tn_buffer_create(tn_device* device, tn_memory_kind kind, uint64_t bytes,
                                  tn_stream* stream, tn_buffer** out_buffer);

enum {
  /* Calls refuse to write it, and plans to use it for outputs or state. A kernel of the app's own
   * that is given its address is not stopped. */
  TN_BUFFER_READ_ONLY = 1
};

/* Borrows memory that the device can address, without a copy: for the CPU, any host memory.
 * The buffer's last release waits for the work on it, and then calls `release`, which may be NULL.
 */
TN_API tn_status tn_buffer_wrap(tn_device* device, void* address, uint64_t bytes, uint32_t flags,
                                tn_release_fn release, void* owner, tn_buffer** out_buffer);
TN_API void tn_buffer_retain(tn_buffer* buffer);
TN_API void tn_buffer_release(tn_buffer* buffer);

TN_API tn_device* tn_buffer_device(const tn_buffer* buffer);
TN_API uint64_t tn_buffer_bytes(const tn_buffer* buffer);

/* In the device's address space, which is the host's for pinned memory and for the CPU. */
TN_API void* tn_buffer_address(const tn_buffer* buffer);

TN_API tn_status tn_buffer_write(tn_buffer* buffer, uint64_t offset, const void* data,
                                 uint64_t bytes, tn_stream* stream);
TN_API tn_status tn_buffer_read(tn_buffer* buffer, uint64_t offset, void* data, uint64_t bytes,
                                tn_stream* stream);
TN_API tn_status tn_buffer_fill(tn_buffer* buffer, uint64_t offset, uint8_t byte, uint64_t bytes,
                                tn_stream* stream);

/* Copies between ranges that do not overlap, on any two devices. `stream` is of either one. */
TN_API tn_status tn_buffer_copy(tn_buffer* to, uint64_t to_offset, tn_buffer* from,
                                uint64_t from_offset, uint64_t bytes, tn_stream* stream);

TN_END_DECLS

#endif
