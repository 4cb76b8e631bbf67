// Builders, and the graphs that are instantiated from them.
#include <algorithm>

#include "plugins/cuda/api/recording.h"

struct tn_cuda_builder : tenon::cuda::api::Handle {
  using Recording = tenon::cuda::api::Recording;

  tn_cuda_builder(std::shared_ptr<Recording> whole, Recording::Lane& part)
      : recording(std::move(whole)), lane(part) {}

  std::shared_ptr<Recording> recording;
  Recording::Lane& lane;
};

struct tn_cuda_graph : tenon::cuda::api::Handle {
  explicit tn_cuda_graph(tenon::cuda::api::DeviceRef owner) : device(std::move(owner)) {}
  ~tn_cuda_graph() {
    if (native != nullptr)
      device.after_work([&] { tenon::cuda::driver().GraphExecDestroy(native); });
  }

  tenon::cuda::api::DeviceRef device;
  std::mutex mutex;  // the driver's graphs are not for several threads at once
  CUgraphExec native = nullptr;
  std::shared_ptr<tenon::cuda::Captured> captured;
};

namespace tenon::cuda::api {
namespace {

constexpr uint32_t most_bodies = 1024;

const char* why_not_updated(CUgraphExecUpdateResult result) {
  switch (result) {
    case CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED:
      return "it has other nodes or edges";
    case CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED:
      return "a node is of another type";
    default:
      return "a node has changed in a way that the driver cannot follow";
  }
}

void refuse_capturing(const Work& work) {
  if (work.stream().capturing()) {
    fail(TN_INVALID_ARGUMENT, "the stream is being captured; use tn_cuda_builder_embed()");
  }
}

}  // namespace

void builder_create(tn_device* device, tn_cuda_builder** out_builder) {
  const auto recording = std::make_shared<Recording>(device);
  *out_builder = hand_out(make<tn_cuda_builder>(recording, recording->begin(nullptr)));
}

void builder_stream(tn_cuda_builder* builder, tn_stream** out_stream) {
  builder->recording->check_open();
  sdk::host().stream_retain(builder->lane.handle.get());
  *out_stream = builder->lane.handle.get();
}

void builder_fork(tn_cuda_builder* builder, tn_cuda_builder** out_branch) {
  *out_branch =
      hand_out(make<tn_cuda_builder>(builder->recording, builder->recording->fork(builder->lane)));
}

void builder_join(tn_cuda_builder* builder, tn_cuda_builder* branch) {
  builder->recording->check_open();
  builder->recording->join(builder->lane, branch->lane);
}

void builder_embed(tn_cuda_builder* builder, tn_cuda_builder* child) {
  Recording& parent = *builder->recording;
  parent.check_open();
  if (child->recording == builder->recording)
    fail(TN_INVALID_ARGUMENT, "a graph cannot embed itself");
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_GRAPH};
  node.graph.graph = child->recording->finish();
  parent.append(builder->lane, node);
  parent.captured()->keep(child->recording->captured());
  for (const auto& fault : child->recording->captured()->faults())
    parent.captured()->add_fault(fault);
}

void builder_condition(tn_cuda_builder* builder, uint32_t initial, uint64_t* out_condition) {
  builder->recording->check_open();
  CUcontext context = builder->recording->device()->context();
  const ContextScope scope(context);
  TN_CU(GraphConditionalHandleCreate, out_condition, builder->lane.graph, context, initial,
        CU_GRAPH_COND_ASSIGN_DEFAULT);
}

void builder_branch(tn_cuda_builder* builder, tn_cuda_branch_kind kind, uint64_t condition,
                    uint32_t count, tn_cuda_builder** out_bodies) {
  if (kind < TN_CUDA_BRANCH_IF || kind > TN_CUDA_BRANCH_SWITCH)
    fail(TN_UNSUPPORTED, "unknown kind of branch ", kind);
  const uint32_t most = kind == TN_CUDA_BRANCH_IF      ? 2
                        : kind == TN_CUDA_BRANCH_WHILE ? 1
                                                       : most_bodies;
  if (count == 0 || count > most)
    fail(TN_INVALID_ARGUMENT, "this kind of branch has from 1 to ", most, " bodies, not ", count);
  if ((count > 1 || kind == TN_CUDA_BRANCH_SWITCH) && driver().version < 12080) {
    fail(TN_UNSUPPORTED, "else and switch need a driver for CUDA 12.8");
  }
  Recording& recording = *builder->recording;
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  // The driver numbers the kinds in the same order, from 0.
  node.conditional = {condition, static_cast<CUgraphConditionalNodeType>(kind - TN_CUDA_BRANCH_IF),
                      count, nullptr, recording.device()->context()};
  recording.append(builder->lane, node);
  std::vector<std::shared_ptr<tn_cuda_builder>> bodies(count);
  for (uint32_t i = 0; i < count; ++i) {
    bodies[i] =
        make<tn_cuda_builder>(builder->recording, recording.begin(node.conditional.phGraph_out[i]));
  }
  std::ranges::transform(bodies, out_bodies, hand_out<tn_cuda_builder>);
}

void builder_finish(tn_cuda_builder* builder, void** out_native) {
  *out_native = builder->recording->finish();
}

void builder_graphviz(tn_cuda_builder* builder, int32_t verbose, const char** out_text) {
  *out_text = builder->recording->graphviz(verbose != 0).c_str();
}

void graph_create(tn_cuda_builder* builder, tn_cuda_graph** out_graph) {
  Recording& recording = *builder->recording;
  const auto graph = make<tn_cuda_graph>(recording.device());
  graph->captured = recording.captured();
  const ContextScope scope(graph->device->context());
  const BesideCapture beside;
  TN_CU(GraphInstantiateWithFlags, &graph->native, recording.finish(), 0);
  *out_graph = hand_out(graph);
}

void graph_update(tn_cuda_graph* graph, tn_cuda_builder* builder) {
  CUgraph source = builder->recording->finish();
  const std::lock_guard lock(graph->mutex);
  const ContextScope scope(graph->device->context());
  graph->device->drain();  // earlier launches use what is about to be let go
  CUgraphExecUpdateResultInfo outcome{};
  const CUresult result = driver().GraphExecUpdate(graph->native, source, &outcome);
  if (result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
    fail(TN_INVALID_ARGUMENT, "the builder's graph does not fit: ", why_not_updated(outcome.result),
         "; create a new graph from it");
  }
  check(result, "cuGraphExecUpdate");
  graph->captured = builder->recording->captured();
}

void graph_upload(tn_cuda_graph* graph, tn_stream* stream) {
  const Work work(graph->device, stream);
  refuse_capturing(work);
  {
    const std::lock_guard lock(graph->mutex);
    TN_CU(GraphUpload, graph->native, work.stream().handle());
  }
  work.finish();
}

void graph_launch(tn_cuda_graph* graph, tn_stream* stream) {
  const Work work(graph->device, stream);
  refuse_capturing(work);
  {
    const std::lock_guard lock(graph->mutex);
    TN_CU(GraphLaunch, graph->native, work.stream().handle());
    work.stream().watch(graph->captured->faults());
  }
  work.finish();
}

void graph_native(tn_cuda_graph* graph, void** out_native) { *out_native = graph->native; }

}  // namespace tenon::cuda::api
