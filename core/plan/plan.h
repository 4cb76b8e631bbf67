#pragma once

#include "core/plan/arena.h"
#include "core/plan/partition.h"

struct tn_plan : tenon::core::Counted<tn_plan> {
 public:
  tn_plan(const tn_graph& graph, const std::vector<const tn_value*>& live)
      : signature(graph, live) {}
  ~tn_plan();
  static void dispose(void* object);

  static tenon::core::Ref<tn_plan> create(const tn_graph& graph,
                                          std::span<tn_device* const> devices,
                                          const tn_plan_options& options);

  // `seconds` is empty, or has room for the time of each part's groups.
  void run(tenon::core::Relay& relay, std::span<const tn_binding> bindings,
           std::span<std::vector<double>> seconds = {});
  void profile(std::span<const tn_binding> bindings, tn_profile_fn report, void* user);
  tenon::core::Ref<tn_tensor> create_output(const char* name,
                                            std::span<const tn_binding> bindings) const;
  std::vector<tenon::core::Ref<tn_tensor>> create_outputs(
      std::span<const tn_binding> bindings) const;

  tn_plan_info describe(const tn_device* device) const;
  const std::string& explain(tn_explain_format format);

  std::vector<tenon::core::Ref<tn_device>> devices;
  const tenon::core::Signature signature;
  tenon::core::Partition partition;
  std::vector<uint64_t> arena_bytes;  // by device

 private:
  // Memory that a run reads or writes in place.
  struct Range {
    const void* space;
    const char* begin;
    const char* end;
    bool written;
    const std::string* port;  // none for state
  };

  void compile(uint32_t flags);
  tenon::core::Ref<tn_tensor> tensor_for(const tenon::core::Cell& output,
                                         const tenon::core::Bound& bound) const;
  void prepare_runs();
  void check_bindings();
  void locate_cells(tenon::core::Relay& relay);
  void run_part(tenon::core::Relay& relay, const tenon::core::Part& part, double* seconds);
  void deliver_outputs(tenon::core::Relay& relay);

  tenon::core::Ref<tn_arena> arena_;
  std::vector<uint32_t> changing_cells_;  // all but state
  std::vector<Range> state_ranges_;       // sorted

  // A run's scratch, under the arena's mutex.
  tenon::core::Bound bound_;
  std::vector<Range> ranges_;
  std::vector<tn_buffer*> arena_memory_;    // by device
  std::vector<tenon::core::Place> places_;  // by cell
  std::vector<tenon::core::Ref<tn_buffer>>
      stand_ins_;                 // by cell: for tensors that are not used in place
  std::vector<void*> addresses_;  // by slot
  tenon::core::Milestone last_run_;

  std::mutex explain_mutex_;
  std::array<std::string, 2> explanations_;
};
