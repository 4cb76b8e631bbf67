/* Tensors, which give a buffer a type and a shape, and constants, which never change.
 *
 * Axes are in NumPy's order and strides count elements. Streams work as in buffer.h. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/types.h>

TN_BEGIN_DECLS

typedef struct tn_tensor_info {
  uint32_t size;
  tn_type type;
  uint32_t rank;
  int32_t contiguous;
  const int64_t* shape; /* shape and strides last as long as the tensor */
  const int64_t* strides;
  int64_t elements;
  uint64_t bytes; /* of the elements, when contiguous */
  tn_device* device;
  tn_buffer* buffer; /* NULL for a constant */
  uint64_t offset;   /* bytes from the start of the buffer to the first element */
} tn_tensor_info;

/* A contiguous tensor in new device memory, with undefined contents. */
TN_API tn_status tn_tensor_create(tn_device* device, tn_type type, uint32_t rank,
                                  const int64_t* shape, tn_tensor** out_tensor);
TN_API tn_status tn_tensor_create_like(const tn_tensor* other, tn_tensor** out_tensor);

typedef struct tn_tensor_spec {
  uint32_t size;
  tn_type type;
  uint64_t rank;
  const int64_t* shape;
} tn_tensor_spec;

/* Creates `count` tensors in one buffer, each aligned to 256 bytes. */
TN_API tn_status tn_tensor_create_set(tn_device* device, const tn_tensor_spec* const* specs,
                                      uint64_t count, tn_tensor** out_tensors);

/* A tensor over part of a buffer. NULL strides mean contiguous, as a quantised tensor must be. */
TN_API tn_status tn_tensor_view(tn_buffer* buffer, uint64_t offset, tn_type type, uint32_t rank,
                                const int64_t* shape, const int64_t* strides,
                                tn_tensor** out_tensor);

/* The `count` elements from `start` on one axis, over the same memory. A negative axis counts from
 * the end. */
TN_API tn_status tn_tensor_narrow(tn_tensor* tensor, int32_t axis, int64_t start, int64_t count,
                                  tn_tensor** out_tensor);
TN_API void tn_tensor_retain(tn_tensor* tensor);
TN_API void tn_tensor_release(tn_tensor* tensor);
TN_API tn_status tn_tensor_describe(const tn_tensor* tensor, tn_tensor_info* out_info);

/* `offset` and `bytes` pick a range of the elements in row-major order, whatever the strides. */
TN_API tn_status tn_tensor_write(tn_tensor* tensor, uint64_t offset, const void* data,
                                 uint64_t bytes, tn_stream* stream);
TN_API tn_status tn_tensor_read(tn_tensor* tensor, uint64_t offset, void* data, uint64_t bytes,
                                tn_stream* stream);

/* Copies between tensors of one type and shape, with any strides, on any two devices. */
TN_API tn_status tn_tensor_copy(tn_tensor* to, tn_tensor* from, tn_stream* stream);

/* Copies `bytes` of row-major data, which must be the tensor's size, to the device. The backend
 * may store it in a layout of its own, so weights are fastest as constants. */
TN_API tn_status tn_constant_create(tn_device* device, tn_type type, uint32_t rank,
                                    const int64_t* shape, const void* data, uint64_t bytes,
                                    tn_constant** out_constant);
TN_API void tn_constant_retain(tn_constant* constant);
TN_API void tn_constant_release(tn_constant* constant);
TN_API tn_status tn_constant_describe(const tn_constant* constant, tn_tensor_info* out_info);

/* Gives back all of the bytes that the constant was created from. */
TN_API tn_status tn_constant_read(const tn_constant* constant, void* data, uint64_t bytes);

TN_END_DECLS

#endif
