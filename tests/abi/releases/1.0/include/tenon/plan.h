/* Plans: graphs compiled for devices, to be run many times. */
#ifndef TENON_PLAN_H
#define TENON_PLAN_H

#include <tenon/graph.h>

TN_BEGIN_DECLS

/* Memory for intermediate values, which plans can share. It grows, on each device, to the largest
 * need among the plans that have run. Runs that share an arena take turns. */
TN_API tn_status tn_arena_create(tn_arena** out_arena);
TN_API void tn_arena_retain(tn_arena* arena);
TN_API void tn_arena_release(tn_arena* arena);

enum { TN_PLAN_NO_FUSION = 1 };

typedef struct tn_plan_options {
  uint32_t size;
  uint32_t flags;
  tn_arena* arena; /* NULL gives the plan one of its own */
} tn_plan_options;

/* Compiles what the graph's outputs and state writes need. Each op goes where tn_graph_place()
 * asked, else to the device of its constants and state, else to the first of `devices` that
 * supports it; a device that lacks the op is passed over at each step. The plan does not need the
 * graph afterwards, and allocates its arena on its first run. Its last release waits for its queued
 * runs. `options` may be NULL. */
TN_API tn_status tn_plan_create(const tn_graph* graph, tn_device* const* devices, uint32_t count,
                                const tn_plan_options* options, tn_plan** out_plan);
TN_API void tn_plan_retain(tn_plan* plan);
TN_API void tn_plan_release(tn_plan* plan);

/* Gives an input or an output its tensor or, with a NULL tensor, a symbol its value. A symbol that
 * is by itself the size of a bound tensor's axis needs no binding. This struct never grows. */
typedef struct tn_binding {
  const char* name;
  tn_tensor* tensor;
  int64_t value;
} tn_binding;

/* Queues a run on `stream`, which is of the plan's first device; with NULL, runs and waits.
 *
 * Every input and output is bound, to a tensor of its type and shape. Contiguous tensors on the
 * device that uses them are used in place, and any others through a copy. An output may not
 * overlap another binding or state, nor an input overlap state that the plan writes. */
TN_API tn_status tn_plan_run(tn_plan* plan, const tn_binding* bindings, uint32_t count,
                             tn_stream* stream);

/* The names of the outputs, in the graph's order; NULL past the last. */
TN_API const char* tn_plan_output_name(const tn_plan* plan, uint32_t index);

/* A new tensor that suits the output `name` in a run with these inputs and symbols. */
TN_API tn_status tn_plan_create_output(const tn_plan* plan, const char* name,
                                       const tn_binding* bindings, uint32_t count,
                                       tn_tensor** out_tensor);

/* The same for all outputs at once. `out_tensors` has a place for each, in the order of their
 * names, and gets NULL for those that `bindings` already has. On failure it is left as it was. */
TN_API tn_status tn_plan_create_outputs(const tn_plan* plan, const tn_binding* bindings,
                                        uint32_t count, tn_tensor** out_tensors);

typedef struct tn_plan_info {
  uint32_t size;
  uint32_t parts;  /* stretches of ops that run on one device */
  uint64_t groups; /* fused kernels or passes */
  uint64_t copies; /* between devices */
  uint64_t arena_bytes;
  uint64_t constant_bytes;
  uint64_t state_bytes;
} tn_plan_info;

/* The plan's figures on one device, or with NULL on all. */
TN_API tn_status tn_plan_describe(const tn_plan* plan, const tn_device* device,
                                  tn_plan_info* out_info);

typedef int32_t tn_explain_format;
enum { TN_EXPLAIN_TEXT = 1, TN_EXPLAIN_GRAPHVIZ = 2 };

/* The plan's groups, devices, copies and bytes. The text lasts as long as the plan. */
TN_API tn_status tn_plan_explain(tn_plan* plan, tn_explain_format format, const char** out_text);

/* Its pointers last only for the call that is given it. */
typedef struct tn_group_profile {
  uint32_t size;
  uint32_t part;
  tn_device* device;
  const char* label;   /* its ops, such as "rms_norm+mul+matmul" */
  uint64_t bytes;      /* read and written, at the symbols' bounds */
  uint64_t operations; /* arithmetic, likewise */
  double seconds;
} tn_group_profile;

typedef void (*tn_profile_fn)(void* user, const tn_group_profile* group);

/* Runs the plan, waits, and calls `report` for each group in order, with the time from its start to
 * the next one's. If a backend of the plan cannot time groups, it runs nothing and returns
 * TN_UNSUPPORTED. */
TN_API tn_status tn_plan_profile(tn_plan* plan, const tn_binding* bindings, uint32_t count,
                                 tn_profile_fn report, void* user);

/* Plans the graph for one device, runs it once and waits. */
TN_API tn_status tn_graph_compute(const tn_graph* graph, tn_device* device,
                                  const tn_binding* bindings, uint32_t count);

/* Computes x now, once, and adds it to its graph as a constant on `device`, so that no run has to.
 * x must not depend on an input, on state or on a symbol. It follows graph.h's rules for errors. */
TN_API tn_value* tn_precompute(tn_value* x, tn_device* device);

TN_END_DECLS

#endif
