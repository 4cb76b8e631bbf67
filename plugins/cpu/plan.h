// A compiled part of a graph: one pass for each group.
#pragma once

#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {

class Plan {
 public:
  Plan(Device& device, const tn_part& part);

  // The schedule's intermediates, then the passes' scratch memory.
  int64_t arena_bytes() const { return schedule_.arena_bytes + scratch_bytes_; }
  const sdk::Schedule& schedule() const { return schedule_; }

  // `seconds`, if given, gets the time of each pass.
  void run(const tn_run& run, double* seconds = nullptr);

 private:
  Device& device_;
  sdk::Schedule schedule_;
  std::vector<std::unique_ptr<Pass>> passes_;
  int64_t scratch_bytes_ = 0;

  std::vector<int64_t> symbols_;  // those that the passes are sized for
  bool sized_ = false;
};

}  // namespace tenon::cpu
