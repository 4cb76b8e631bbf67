/* Memory resources: where a device's new buffers and tensors come from.
 *
 * A buffer's native handle is tn_buffer_address(), and tn_buffer_wrap() takes one. */
#ifndef TENON_CUDA_MEMORY_H
#define TENON_CUDA_MEMORY_H

#include <tenon/cuda/base.h>

TN_BEGIN_DECLS

typedef int32_t tn_cuda_memory_kind;
enum {
  TN_CUDA_MEMORY_POOL = 1,   /* ordered on streams; keeps freed memory for reuse */
  TN_CUDA_MEMORY_PLAIN = 2,  /* cuMemAlloc; a release waits for its stream */
  TN_CUDA_MEMORY_PINNED = 3, /* host memory; likewise */
  TN_CUDA_MEMORY_CUSTOM = 4  /* the app's own allocator */
};

typedef struct tn_cuda_memory_options {
  uint32_t size;
  tn_cuda_memory_kind kind;
  uint64_t limit_bytes; /* on what is in use at once; 0 for none */

  /* For CUSTOM. Both are ordered on a native stream that is not capturing, and may be called on any
   * thread. `allocate` returns an address aligned to 256 bytes, or NULL. `release` may be NULL. */
  void* (*allocate)(void* user, uint64_t bytes, void* native_stream);
  void (*deallocate)(void* user, void* address, uint64_t bytes, void* native_stream);
  tn_release_fn release;
  void* user;
} tn_cuda_memory_options;

TN_API tn_status tn_cuda_memory_create(tn_device* device, const tn_cuda_memory_options* options,
                                       tn_cuda_memory** out_memory);

/* A device starts with a pool of its own. A buffer goes back to the resource that it came from. */
TN_API tn_status tn_cuda_device_memory(tn_device* device, tn_cuda_memory** out_memory);
TN_API tn_status tn_cuda_device_set_memory(tn_device* device, tn_cuda_memory* memory);

typedef struct tn_cuda_memory_info {
  uint32_t size;
  tn_cuda_memory_kind kind;
  uint64_t limit_bytes;
  uint64_t used_bytes;
  uint64_t peak_bytes;
  uint64_t reserved_bytes; /* in use, or kept for reuse */
  void* native;            /* a pool's CUmemoryPool */
} tn_cuda_memory_info;

TN_API tn_status tn_cuda_memory_describe(tn_cuda_memory* memory, tn_cuda_memory_info* out_info);

/* Waits for the device's streams, and hands what a pool keeps for reuse back to the driver. */
TN_API tn_status tn_cuda_memory_trim(tn_cuda_memory* memory);

/* Fills a range with copies of a pattern of 1, 2 or 4 bytes, to which the range is aligned. */
TN_API tn_status tn_cuda_stream_fill(tn_stream* stream, tn_buffer* buffer, uint64_t offset,
                                     uint64_t bytes, const void* pattern, uint32_t pattern_bytes);

TN_END_DECLS

#endif
