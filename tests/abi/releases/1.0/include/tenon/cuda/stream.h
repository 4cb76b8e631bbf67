/* What CUDA adds to streams and events. The handles are those of <tenon/stream.h>. */
#ifndef TENON_CUDA_STREAM_H
#define TENON_CUDA_STREAM_H

#include <tenon/cuda/base.h>

TN_BEGIN_DECLS

typedef struct tn_cuda_stream_options {
  uint32_t size;
  int32_t priority;         /* smaller runs first; clamped to the context's range */
  tn_cuda_context* context; /* NULL for the primary one */
  int64_t blocking;         /* whether it takes turns with the legacy default stream */
} tn_cuda_stream_options;

TN_API tn_status tn_cuda_stream_create(tn_device* device, const tn_cuda_stream_options* options,
                                       tn_stream** out_stream);

/* CUDA's default stream: the legacy one, or the calling thread's own if the device was opened with
 * "default_stream=per-thread". */
TN_API tn_status tn_cuda_stream_default(tn_device* device, tn_stream** out_stream);

/* Borrows a stream of the device's GPU; NULL is the legacy default stream. `release` may be NULL,
 * and the native stream must then outlive the handle. */
TN_API tn_status tn_cuda_stream_wrap(tn_device* device, void* native, tn_release_fn release,
                                     void* owner, tn_stream** out_stream);

/* CUDA hides `priority` and `blocking` during a capture: both are 0 if that began before the wrap.
 */
typedef struct tn_cuda_stream_info {
  uint32_t size;
  int32_t priority;
  void* native;
  void* native_context;
  int32_t blocking;
  int32_t capturing;
} tn_cuda_stream_info;

TN_API tn_status tn_cuda_stream_describe(tn_stream* stream, tn_cuda_stream_info* out_info);

/* Queues a call on a thread of the driver's. It must not throw, nor call CUDA or Tenon. If it is
 * captured, it runs at each launch of the graph. */
typedef void (*tn_cuda_host_fn)(void* user);
TN_API tn_status tn_cuda_stream_call(tn_stream* stream, tn_cuda_host_fn function, void* user);

/* Names an event to other processes. This struct never grows. */
typedef struct tn_cuda_event_token {
  uint8_t bytes[64];
} tn_cuda_event_token;

/* An event that other processes can import. `flags` may have TN_EVENT_BLOCKING, but no timing. */
TN_API tn_status tn_cuda_event_create_shared(tn_device* device, uint32_t flags,
                                             tn_cuda_event_token* out_token, tn_event** out_event);
TN_API tn_status tn_cuda_event_import(tn_device* device, const tn_cuda_event_token* token,
                                      tn_event** out_event);

/* Borrows an event, which was created as `flags` (TN_EVENT_*) say. `release` may be NULL. */
TN_API tn_status tn_cuda_event_wrap(tn_device* device, void* native, uint32_t flags,
                                    tn_release_fn release, void* owner, tn_event** out_event);
TN_API tn_status tn_cuda_event_native(tn_event* event, void** out_native);

TN_END_DECLS

#endif
