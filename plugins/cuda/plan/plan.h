// A compiled part of a graph on a GPU: launches that are replayed as one CUDA graph.
#pragma once

#include <list>

#include "plugins/cuda/plan/queue.h"

namespace tenon::cuda {

class Plan {
 public:
  Plan(Device& device, const tn_part& part)
      : device_(device), loaded_(device, part), slot_count_(part.slot_count) {}

  const Blueprint& blueprint() const { return loaded_.blueprint; }
  void run(const tn_run& run, Stream& stream);

  // Runs, waits, and gives the time from each group's inputs being ready to the next one's.
  void profile(const tn_run& run, Stream& stream, double* seconds);

 private:
  using Graph = std::shared_ptr<CUgraphExec_st>;

  // The launches for one set of addresses and symbols.
  struct Replay {
    std::vector<int64_t> bindings;
    int64_t effort;  // of its direct runs so far
    Graph graph;     // null until these bindings have come often enough
  };

  // What `enqueue` puts on a stream, as a graph: `spare` if that can be updated to it.
  Graph record(const std::function<void(CUstream)>& enqueue, Graph spare) const;

  Device& device_;
  LoadedBlueprint loaded_;
  uint32_t slot_count_;
  std::list<Replay> replays_;  // the latest first
  Graph spare_graph_;
  std::vector<int64_t> bindings_;  // kept, so that a run allocates nothing
};

}  // namespace tenon::cuda
