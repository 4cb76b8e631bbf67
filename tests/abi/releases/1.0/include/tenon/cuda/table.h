/* The extension table behind <tenon/cuda.h>. Apps need none of this: the core's tn_cuda_* functions
 * forward to the table of their first argument's backend. */
#ifndef TENON_CUDA_TABLE_H
#define TENON_CUDA_TABLE_H

#include <tenon/cuda.h>

TN_BEGIN_DECLS

#define TN_CUDA_EXTENSION "tenon.cuda.1"

/* X(name, number of parameters) for each tn_cuda_NAME, in the table's order: add only at the end.
 */
/* clang-format off */
#define TN_CUDA_FUNCTIONS(X) \
  X(gpu_count, 2) X(gpu_current, 2) X(gpu_describe, 3) X(gpu_attribute, 4) \
  X(gpu_attribute_name, 3) X(gpu_free_memory, 3) X(gpu_monitor, 3) X(gpu_can_access, 4) \
  X(gpu_split, 4) X(device_index, 2) X(device_wait, 1) X(device_set_peer_access, 3) \
  X(device_context, 2) X(context_create, 3) X(context_wrap, 5) X(context_describe, 2) \
  X(make_current, 3) X(stream_create, 3) X(stream_default, 2) X(stream_wrap, 5) \
  X(stream_describe, 2) X(stream_call, 3) X(event_create_shared, 4) X(event_import, 3) \
  X(event_wrap, 6) X(event_native, 2) X(memory_create, 3) X(device_memory, 2) \
  X(device_set_memory, 2) X(memory_describe, 2) X(memory_trim, 1) X(stream_fill, 6) \
  X(program_create, 3) X(program_wrap, 6) X(program_compile, 3) X(program_describe, 2) \
  X(program_native, 2) X(link, 5) X(code_from_bytes, 4) X(code_from_file, 3) X(code_to_file, 2) \
  X(code_describe, 2) X(code_lowered_name, 3) X(kernel_create, 4) X(kernel_wrap, 5) \
  X(kernel_describe, 2) X(kernel_attribute, 3) X(kernel_set_attribute, 3) X(kernel_launch, 5) \
  X(kernel_occupancy, 3) X(kernel_shared_room, 4) X(builder_create, 2) X(builder_stream, 2) \
  X(builder_fork, 2) X(builder_join, 2) X(builder_embed, 2) X(builder_condition, 3) \
  X(builder_branch, 5) X(builder_finish, 2) X(builder_graphviz, 3) X(graph_create, 2) \
  X(graph_update, 2) X(graph_upload, 2) X(graph_launch, 2) X(graph_native, 2) X(array_create, 3) \
  X(array_level, 3) X(array_describe, 2) X(array_native, 2) X(array_write, 4) X(array_read, 4) \
  X(array_copy_from, 4) X(array_copy_to, 4) X(texture_create, 3) X(texture_from_buffer, 4) \
  X(surface_create, 2) X(texture_native, 2) X(surface_native, 2)
/* clang-format on */

typedef struct tn_cuda_table {
  uint64_t size;

  /* For every kind of handle, each of which points to a pointer to this table. */
  void (*retain)(void* handle);
  void (*release)(void* handle);

  /* The plugin's half of tn_cuda_op(). The core sets the size of `out_op`. */
  tn_status (*op_create)(tn_cuda_kernel* kernel, const tn_cuda_op_spec* spec, uint32_t input_count,
                         tn_custom_op* out_op);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TN_CUDA_MEMBER(name, parameters) __typeof__(tn_cuda_##name)* name;
  TN_CUDA_FUNCTIONS(TN_CUDA_MEMBER)
#undef TN_CUDA_MEMBER
} tn_cuda_table;

TN_END_DECLS

#endif
