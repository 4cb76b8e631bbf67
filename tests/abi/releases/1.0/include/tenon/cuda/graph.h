/* CUDA graphs: work that is captured from streams once and launched as a whole.
 *
 * A builder has a stream. Launches, copies, fills, host calls and plans queued there are recorded,
 * not run, and nothing may wait for them. The graph keeps what they use alive, including buffers
 * that are created on the stream, which are allocated at once; host memory is the caller's to keep.
 * One thread at a time may use a builder and those made from it. */
#ifndef TENON_CUDA_GRAPH_H
#define TENON_CUDA_GRAPH_H

#include <tenon/cuda/base.h>

TN_BEGIN_DECLS

/* Starts capturing. */
TN_API tn_status tn_cuda_builder_create(tn_device* device, tn_cuda_builder** out_builder);
TN_API tn_status tn_cuda_builder_stream(tn_cuda_builder* builder, tn_stream** out_stream);

/* A branch, whose work follows what `builder` has so far and runs beside what it gets next. */
TN_API tn_status tn_cuda_builder_fork(tn_cuda_builder* builder, tn_cuda_builder** out_branch);

/* Makes the later work of `builder` follow that of `branch` so far. */
TN_API tn_status tn_cuda_builder_join(tn_cuda_builder* builder, tn_cuda_builder* branch);

/* Finishes `child`, which has no conditions, and adds a copy of its graph as one node. */
TN_API tn_status tn_cuda_builder_embed(tn_cuda_builder* builder, tn_cuda_builder* child);

/* A cudaGraphConditionalHandle for one tn_cuda_builder_branch(). It has `initial` at the start of
 * each launch, and kernels that take it as an argument set it with cudaGraphSetConditional(). */
TN_API tn_status tn_cuda_builder_condition(tn_cuda_builder* builder, uint32_t initial,
                                           uint64_t* out_condition);

typedef int32_t tn_cuda_branch_kind;
enum {
  TN_CUDA_BRANCH_IF = 1,    /* body 0 if the condition is not 0; else body 1, if there are two */
  TN_CUDA_BRANCH_WHILE = 2, /* the one body, for as long as it is not 0 */
  TN_CUDA_BRANCH_SWITCH = 3 /* the body that it numbers, if there is one */
};

/* Adds a conditional node, and gives `count` builders for its bodies, which take no host calls.
 * Else and switch need a driver for CUDA 12.8. */
TN_API tn_status tn_cuda_builder_branch(tn_cuda_builder* builder, tn_cuda_branch_kind kind,
                                        uint64_t condition, uint32_t count,
                                        tn_cuda_builder** out_bodies);

/* Joins all branches, ends all bodies and stops capturing, for the whole graph that the builder is
 * part of, and gives the CUgraph. The calls below do this themselves. */
TN_API tn_status tn_cuda_builder_finish(tn_cuda_builder* builder, void** out_native);

/* The graph in Graphviz's language, valid until the next such call on it. */
TN_API tn_status tn_cuda_builder_graphviz(tn_cuda_builder* builder, int32_t verbose,
                                          const char** out_text);

/* Instantiates the builder's graph. */
TN_API tn_status tn_cuda_graph_create(tn_cuda_builder* builder, tn_cuda_graph** out_graph);

/* Takes the arguments and addresses of a graph of the same form, which is quicker than to create
 * it. Waits for earlier launches. On failure the graph is as it was. */
TN_API tn_status tn_cuda_graph_update(tn_cuda_graph* graph, tn_cuda_builder* builder);

/* With a NULL stream these use the device's own, and wait. Uploading speeds up the first launch. */
TN_API tn_status tn_cuda_graph_upload(tn_cuda_graph* graph, tn_stream* stream);
TN_API tn_status tn_cuda_graph_launch(tn_cuda_graph* graph, tn_stream* stream);

/* The CUgraphExec. */
TN_API tn_status tn_cuda_graph_native(tn_cuda_graph* graph, void** out_native);

TN_END_DECLS

#endif
