// The cases of the sweep: every op, in two types, three sizes and two layouts.
#pragma once

#include "apps/workloads/workload.h"

namespace tenon::bench {

struct OpCase {
  std::string name;  // "softmax/F16/large/strided"
  tn::Type type;
  workloads::Definition define;
};

// A GPU gets larger cases, so that they outgrow its cache and outlast a launch.
std::vector<OpCase> op_cases(const tn::Device& device);

// The least that a graph must move through memory and compute.
struct Work {
  double bytes = 0;
  double operations = 0;  // of products; other arithmetic is taken to be free
};
Work work_of(const tn::Graph& graph);

}  // namespace tenon::bench
