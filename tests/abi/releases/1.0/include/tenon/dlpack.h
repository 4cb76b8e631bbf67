/* Tensors shared with other libraries through DLPack, without a copy. It needs no DLPack header.
 *
 * DLPack carries no stream. To import, first have the producer order its work before the stream
 * that will use the tensor, as Python's __dlpack__(stream=...) does. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/base.h>

TN_BEGIN_DECLS

struct DLManagedTensorVersioned;
struct DLManagedTensor; /* from before DLPack 1.0 */

/* On success Tenon owns `managed`, and calls its deleter when the tensor and the work on it are
 * gone. `device` must be where the memory is; with NULL it is opened in the default runtime. Tenon
 * refuses to write a read-only tensor, but cannot stop a kernel that is given its address. */
TN_API tn_status tn_tensor_from_dlpack(tn_device* device, struct DLManagedTensorVersioned* managed,
                                       tn_tensor** out_tensor);
TN_API tn_status tn_tensor_from_legacy_dlpack(tn_device* device, struct DLManagedTensor* managed,
                                              tn_tensor** out_tensor);

/* The result keeps the tensor alive until the consumer calls its deleter. `stream` is the
 * consumer's: its later work follows the queued work on the tensor, and the memory's release
 * follows its work. With NULL the call waits instead. A read-only tensor has no legacy form. */
TN_API tn_status tn_tensor_to_dlpack(tn_tensor* tensor, tn_stream* stream,
                                     struct DLManagedTensorVersioned** out_managed);
TN_API tn_status tn_tensor_to_legacy_dlpack(tn_tensor* tensor, tn_stream* stream,
                                            struct DLManagedTensor** out_managed);

TN_END_DECLS

#endif
