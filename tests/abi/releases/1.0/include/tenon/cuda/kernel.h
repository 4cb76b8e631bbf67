/* Kernels: launched on a stream, or as an op of a tensor graph. */
#ifndef TENON_CUDA_KERNEL_H
#define TENON_CUDA_KERNEL_H

#include <tenon/cuda/base.h>
#include <tenon/op_codes.h>
#include <tenon/types.h>

TN_BEGIN_DECLS

/* `name` is one of the code's name expressions, or a symbol such as an extern "C" kernel's. The
 * kernels of one code share its global variables. */
TN_API tn_status tn_cuda_kernel_create(tn_device* device, tn_cuda_code* code, const char* name,
                                       tn_cuda_kernel** out_kernel);

/* Borrows a CUfunction of the primary context. `release` may be NULL. */
TN_API tn_status tn_cuda_kernel_wrap(tn_device* device, void* native, tn_release_fn release,
                                     void* owner, tn_cuda_kernel** out_kernel);

typedef struct tn_cuda_kernel_info {
  uint32_t size;
  uint32_t argument_count;
  const uint32_t* argument_offsets; /* both last as long as the kernel */
  const uint32_t* argument_bytes;
  void* native; /* the CUfunction in the primary context */
} tn_cuda_kernel_info;

TN_API tn_status tn_cuda_kernel_describe(tn_cuda_kernel* kernel, tn_cuda_kernel_info* out_info);

/* A CU_FUNC_ATTRIBUTE_* by the rest of its name in lower case, such as "num_regs". */
TN_API tn_status tn_cuda_kernel_attribute(tn_cuda_kernel* kernel, const char* name,
                                          int64_t* out_value);
TN_API tn_status tn_cuda_kernel_set_attribute(tn_cuda_kernel* kernel, const char* name,
                                              int64_t value);

enum {
  TN_CUDA_LAUNCH_COOPERATIVE = 1, /* all blocks are resident at once, and may wait for each other */
  TN_CUDA_LAUNCH_DEPENDENT =
      2 /* it may start before the kernel ahead of it ends (sm_90 and later) */
};

/* In grid, block and cluster, a y or z of 0 is 1. */
typedef struct tn_cuda_launch {
  uint32_t size;
  uint32_t flags;
  uint32_t grid[3]; /* in blocks, with clusters too */
  uint32_t block[3];
  uint32_t cluster[3];   /* in blocks; zeros for none */
  uint32_t shared_bytes; /* dynamic; the kernel's limit is raised to fit */
} tn_cuda_launch;

typedef int64_t tn_cuda_argument_kind;
enum {
  TN_CUDA_ARG_VALUE = 1,   /* `number` bytes at `pointer` */
  TN_CUDA_ARG_BUFFER = 2,  /* the address `number` bytes into the tn_buffer at `pointer` */
  TN_CUDA_ARG_TEXTURE = 3, /* a tn_cuda_texture */
  TN_CUDA_ARG_SURFACE = 4, /* a tn_cuda_surface */
  /* Only for tn_cuda_op(): */
  TN_CUDA_ARG_INPUT = 5,   /* the address of input `number` */
  TN_CUDA_ARG_RESULT = 6,  /* the address of the result */
  TN_CUDA_ARG_ELEMENTS = 7 /* the result's elements in this run, as an int or a long long */
};

/* The queued launch keeps a buffer, texture or surface alive. This struct never grows. */
typedef struct tn_cuda_argument {
  tn_cuda_argument_kind kind;
  const void* pointer;
  uint64_t number;
} tn_cuda_argument;

/* tn_cuda_argument arguments[] = {TN_CUDA_VALUE(n), TN_CUDA_BUFFER(x)}; */
/* clang-format off */
#define TN_CUDA_VALUE(variable) {TN_CUDA_ARG_VALUE, &(variable), sizeof(variable)}
#define TN_CUDA_BUFFER(buffer) {TN_CUDA_ARG_BUFFER, (buffer), 0}
#define TN_CUDA_TEXTURE(texture) {TN_CUDA_ARG_TEXTURE, (texture), 0}
#define TN_CUDA_SURFACE(surface) {TN_CUDA_ARG_SURFACE, (surface), 0}
/* clang-format on */

/* The number and the sizes of the arguments must be the kernel's. With a NULL stream it uses the
 * device's own, and waits. */
TN_API tn_status tn_cuda_kernel_launch(tn_cuda_kernel* kernel, const tn_cuda_launch* launch,
                                       const tn_cuda_argument* arguments, uint32_t count,
                                       tn_stream* stream);

/* A figure is 0 where the launch lacks what it depends on, or the GPU has no clusters. */
typedef struct tn_cuda_occupancy {
  uint32_t size;
  uint32_t best_block;      /* the threads in a block that fill an SM best, given shared_bytes */
  uint32_t best_grid;       /* the fewest such blocks that fill the GPU */
  uint32_t blocks_per_sm;   /* given block and shared_bytes */
  uint32_t largest_cluster; /* given grid too */
  uint32_t active_clusters; /* given cluster too */
} tn_cuda_occupancy;

TN_API tn_status tn_cuda_kernel_occupancy(tn_cuda_kernel* kernel, const tn_cuda_launch* launch,
                                          tn_cuda_occupancy* out_occupancy);

/* The most dynamic shared memory that a block can take and leave room for `blocks_per_sm`. */
TN_API tn_status tn_cuda_kernel_shared_room(tn_cuda_kernel* kernel, uint32_t blocks_per_sm,
                                            uint32_t block_threads, uint64_t* out_bytes);

typedef struct tn_cuda_op_spec {
  uint32_t size;
  tn_type type; /* of the result */
  uint64_t rank;
  const tn_dim* shape;

  /* A block of 0 is 256 threads, and a grid of 0 has a thread for each element of the result.
   * NULL means both. */
  const tn_cuda_launch* launch;

  /* NULL means the inputs in order, then the result, then its number of elements. */
  const tn_cuda_argument* arguments;
  uint64_t argument_count;
} tn_cuda_op_spec;

/* Adds the kernel to a tensor graph as an op, which runs on the kernel's device and replays with
 * the rest of a plan. It reads contiguous inputs, and must write all of its contiguous result. */
TN_API tn_status tn_cuda_op(tn_cuda_kernel* kernel, tn_graph* graph, const tn_cuda_op_spec* spec,
                            tn_value* const* inputs, uint32_t count, tn_value** out_value);

TN_END_DECLS

#endif
