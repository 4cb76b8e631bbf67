/* The handles of the CUDA API. The rules of <tenon/base.h> hold here too.
 *
 * A call that is given a device, stream or event of another backend returns TN_UNSUPPORTED.
 * Options may be NULL, and a zero in them means the default. A `native` handle is the driver's
 * (CUstream, CUevent and so on), which the runtime API's cudaStream_t and cudaEvent_t are too; one
 * that Tenon gives out is borrowed from its object. */
#ifndef TENON_CUDA_BASE_H
#define TENON_CUDA_BASE_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/* Each NAME here is a handle tn_cuda_NAME, with tn_cuda_NAME_retain() and tn_cuda_NAME_release().
 * The last release of a kernel, a graph, an array, a texture or a surface waits for the GPU. */
/* clang-format off */
#define TN_CUDA_HANDLES(X) \
  X(context) X(memory) X(program) X(code) X(kernel) X(builder) X(graph) X(array) X(texture) X(surface)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TN_CUDA_DECLARE_HANDLE(name)                           \
  typedef struct tn_cuda_##name tn_cuda_##name;                \
  TN_API void tn_cuda_##name##_retain(tn_cuda_##name* handle); \
  TN_API void tn_cuda_##name##_release(tn_cuda_##name* handle);
/* NOLINTEND(bugprone-macro-parentheses) */
TN_CUDA_HANDLES(TN_CUDA_DECLARE_HANDLE)
#undef TN_CUDA_DECLARE_HANDLE

TN_END_DECLS

#endif
