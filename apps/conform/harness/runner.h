// Runs cases on all cores, and carries on past failures.
#pragma once

#include "apps/conform/harness/selection.h"

namespace tenon::conform {

// `planning` and `running` are seen only by those who find that a process has died in them.
enum class Verdict { not_run, planning, running, passed, failed, unsupported };

struct Outcome {
  Verdict verdict = Verdict::not_run;
  std::string message;
  double seconds = 0;
};

struct RunOptions {
  std::function<tn::Device()> open_device;
  unsigned jobs = 1;
  bool fusion = true;

  // Works in a child process, and in a new one after a crash, a hang or the loss of the device.
  // The calling process must have no threads and no open device.
  bool isolate = false;

  // Told of each case as it ends, one at a time, with the plan if there is one. With `isolate` it
  // is called in the child.
  std::function<void(const Case&, const Outcome&, const tn::Plan&)> report;
};

// An outcome for each case. Without `isolate`, the cases after the loss of the device are not run.
std::vector<Outcome> run_cases(const std::vector<Case>& cases, const RunOptions& options);

}  // namespace tenon::conform
