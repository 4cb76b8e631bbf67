/* Graphs: a computation as values and ops, independent of any device.
 *
 * A graph owns its values. A call that adds one returns NULL on failure and records the error in
 * the graph, and calls that are given NULL return NULL, so one check at the end finds the first
 * error: tn_graph_check(), or tn_plan_create(). One thread at a time may change a graph. */
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include <tenon/op_codes.h>
#include <tenon/types.h>

TN_BEGIN_DECLS

TN_API tn_status tn_graph_create(tn_graph** out_graph);
TN_API void tn_graph_retain(tn_graph* graph);
TN_API void tn_graph_release(tn_graph* graph);

/* Returns the first error that building met, and makes it this thread's last error. */
TN_API tn_status tn_graph_check(const tn_graph* graph);

/* Forgets that error. The values that were added successfully are still good. */
TN_API void tn_graph_clear_error(tn_graph* graph);

/* A size that each run chooses anew, from 1 to `bound`. Use the result in shapes. */
TN_API tn_dim tn_graph_symbol(tn_graph* graph, const char* name, int64_t bound);

/* Arithmetic on sizes, which C's operators cannot do once one is symbolic. Like tn_graph_symbol(),
 * these give -1 on failure. */
TN_API tn_dim tn_dim_add(tn_graph* graph, tn_dim a, tn_dim b);
TN_API tn_dim tn_dim_sub(tn_graph* graph, tn_dim a, tn_dim b);
TN_API tn_dim tn_dim_mul(tn_graph* graph, tn_dim a, tn_dim b);

/* The largest size that `dim` can have, or -1 if it is none of this graph's. */
TN_API int64_t tn_graph_bound(const tn_graph* graph, tn_dim dim);

/* A value that each run binds to a tensor. Symbols, inputs and outputs share one set of names. */
TN_API tn_value* tn_graph_input(tn_graph* graph, const char* name, tn_type type, uint32_t rank,
                                const tn_dim* shape);

/* The graph, and plans made from it, keep the constant alive. `name` may be NULL. */
TN_API tn_value* tn_graph_constant(tn_graph* graph, const char* name, tn_constant* constant);

/* The contents of a contiguous tensor that lasts between runs, as they are when a run starts.
 * tn_write_rows() and tn_assign() yield its next version, after which using this one, or a view of
 * it, is an error. `name` may be NULL. */
TN_API tn_value* tn_graph_state(tn_graph* graph, const char* name, tn_tensor* tensor);

/* Makes `value` a result, which each run writes to the tensor bound to `name`. */
TN_API tn_status tn_graph_output(tn_graph* graph, const char* name, tn_value* value);

/* Asks that ops added from now on run on `device`; NULL leaves the choice to the plan again. */
TN_API tn_status tn_graph_place(tn_graph* graph, tn_device* device);

/* The graph's nodes, each after its inputs; NULL past the last. */
TN_API uint64_t tn_graph_value_count(const tn_graph* graph);
TN_API tn_value* tn_graph_value(const tn_graph* graph, uint64_t index);

/* The first value with this name, or NULL. */
TN_API tn_value* tn_graph_find(const tn_graph* graph, const char* name);

/* The host memory that the graph itself takes, and the sum of its values' sizes at the symbols'
 * bounds. tn_plan_describe() tells how much of the latter a device really needs. */
TN_API tn_status tn_graph_memory(const tn_graph* graph, uint64_t* out_own_bytes,
                                 uint64_t* out_value_bytes);

/* Its pointers last as long as the graph; `name` until the value is renamed. */
typedef struct tn_value_info {
  uint32_t size;
  tn_op op;
  tn_type type;
  uint32_t rank;
  const tn_dim* shape;
  const char* name; /* empty if it has none */
  int64_t elements; /* elements and bytes are at the symbols' bounds */
  uint64_t bytes;
  uint32_t input_count;
  uint32_t attr_count;
  tn_value* const* inputs;
  const tn_attr* attrs;
} tn_value_info;

TN_API tn_status tn_value_describe(const tn_value* value, tn_value_info* out_info);
TN_API tn_graph* tn_value_graph(const tn_value* value);

/* The value's size on `axis`, which counts from the end if negative; -1 if there is no such axis.
 */
TN_API tn_dim tn_value_dim(const tn_value* value, int32_t axis);

/* Names a value, for look-up and for plans' explanations, and returns it. Inputs and outputs keep
 * the names that they were given. */
TN_API tn_value* tn_value_set_name(tn_value* value, const char* name);

TN_END_DECLS

#endif
