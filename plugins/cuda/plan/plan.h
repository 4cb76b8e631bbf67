// A compiled part of a graph on a GPU: launches that are replayed as one CUDA graph.
#pragma once

#include <list>

#include "plugins/cuda/plan/workshop.h"

namespace tenon::cuda {

class Plan {
 public:
  Plan(Device& device, const tn_part& part);
  ~Plan();

  const Blueprint& blueprint() const { return blueprint_; }
  void run(const tn_run& run, Stream& stream);

 private:
  class Queue;

  // What the launches were for one set of addresses and symbols.
  struct Replay {
    std::vector<int64_t> bindings;
    std::shared_ptr<CUgraphExec_st> graph;  // null until these bindings come a second time
  };

  // Returns the number of launches.
  int enqueue(const tn_run& run, CUstream stream, Fault* fault);
  void record(Replay& replay, const tn_run& run, Fault* fault);

  Device& device_;
  Workshop& workshop_;
  Blueprint blueprint_;
  uint32_t slot_count_;
  std::vector<std::shared_ptr<const Function>> functions_;
  std::shared_ptr<void> tickets_;
  std::shared_ptr<void> clocks_;
  std::vector<std::pair<size_t, int64_t>> launched_;

  std::list<Replay> replays_;  // the latest first
  std::shared_ptr<CUgraphExec_st> spare_graph_;
  std::vector<int64_t> words_;  // reused, so that a run allocates nothing
  std::vector<int64_t> bindings_;
};

}  // namespace tenon::cuda
