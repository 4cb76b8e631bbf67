#include "plugins/cuda/plan/plan.h"

#include <algorithm>

#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

constexpr size_t most_replays = 16;

// A graph is quicker than even one launch, but making it pays only after about this many launches.
constexpr int least_replayed_effort = 8;

tn_status log_warning(tn_status status, const char* message) {
  sdk::host().log(TN_LOG_WARNING, message);
  return status;
}

}  // namespace

void Plan::run(const tn_run& run, Stream& stream) {
  const ContextScope scope(stream.context());
  const auto enqueue = [&](CUstream on) { return Queue(loaded_, run, stream, on).run_steps(); };
  // A graph of the primary context would not keep to another context's share of the SMs.
  if (stream.context() != device_.context() || stream.capturing()) {
    enqueue(stream.handle());
    return;
  }

  const auto bind = [&](const void* address) {
    bindings_.push_back(reinterpret_cast<int64_t>(address));
  };
  bindings_.assign(run.symbols, run.symbols + blueprint().schedule.bounds.size());
  bind(run.arena);
  bind(stream.fault());
  std::ranges::for_each(run.addresses, run.addresses + slot_count_, bind);
  const auto seen = std::ranges::find(replays_, bindings_, &Replay::bindings);
  if (seen == replays_.end()) {
    replays_.push_front({bindings_, enqueue(stream.handle())});
    if (replays_.size() <= most_replays) return;
    if (replays_.back().graph) spare_graph_ = std::move(replays_.back().graph);
    return replays_.pop_back();
  }

  replays_.splice(replays_.begin(), replays_, seen);
  if (seen->graph) return TN_CU(GraphLaunch, seen->graph.get(), stream.handle());
  // Bindings that come twice will come again. Their graph is made while the GPU works, and a
  // failure to make it costs only speed.
  seen->effort += enqueue(stream.handle());
  if (seen->effort < least_replayed_effort) return;
  guard(log_warning, [&] { seen->graph = record(enqueue, std::move(spare_graph_)); });
}

void Plan::profile(const tn_run& run, Stream& stream, double* seconds) {
  Kernel stamp{.threads = 32};
  stamp.source = kernel_source(stamp, "base.cuh", "", 1, "start_kernel(a);");
  const auto function = loaded_.workshop.load({&stamp, 1})[0];
  std::vector<u64> nanoseconds(blueprint().steps.size() + 1);
  const uint64_t bytes = nanoseconds.size() * sizeof(u64);
  const std::shared_ptr<void> clocks = allocate_plain(device_, bytes);

  const ContextScope scope(stream.context());
  const Graph graph = record(
      [&](CUstream on) {
        Queue(loaded_, run, stream, on).run_timed_steps(*function, static_cast<u64*>(clocks.get()));
      },
      nullptr);
  TN_CU(GraphLaunch, graph.get(), stream.handle());
  stream.copy(TN_COPY_TO_HOST, nanoseconds.data(), clocks.get(), bytes);
  stream.wait();
  for (size_t i = 0; i + 1 < nanoseconds.size(); ++i)
    seconds[i] = static_cast<double>(nanoseconds[i + 1] - nanoseconds[i]) * 1e-9;
}

Plan::Graph Plan::record(const std::function<void(CUstream)>& enqueue, Graph spare) const {
  const Stream own(device_);
  CUgraph captured = nullptr;
  TN_CU(StreamBeginCapture, own.handle(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    enqueue(own.handle());
  } catch (...) {
    if (driver().StreamEndCapture(own.handle(), &captured) == CUDA_SUCCESS)
      driver().GraphDestroy(captured);
    throw;
  }
  TN_CU(StreamEndCapture, own.handle(), &captured);
  const std::unique_ptr<CUgraph_st, decltype(driver().GraphDestroy)> graph(captured,
                                                                           driver().GraphDestroy);

  const BesideCapture beside;
  CUgraphExecUpdateResultInfo outcome{};
  if (spare && driver().GraphExecUpdate(spare.get(), captured, &outcome) == CUDA_SUCCESS)
    return spare;
  CUgraphExec executable = nullptr;
  TN_CU(GraphInstantiateWithFlags, &executable, captured, 0);
  Graph made(executable, [context = device_.context()](CUgraphExec old) {
    clean_up(context, [&] { driver().GraphExecDestroy(old); });
  });
  TN_CU(GraphUpload, executable, own.handle());
  return made;
}

}  // namespace tenon::cuda
