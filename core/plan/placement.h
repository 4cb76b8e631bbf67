// Which device runs each op.
#pragma once

#include "core/plan/signature.h"

namespace tenon::core {

constexpr size_t max_plan_devices = 64;

// A value with no device of its own, which is made anew beside each op that reads it: an input, a
// constant, state, a fill, or a view whose source is no dearer to bring over than it is.
constexpr int beside_readers = -1;

// The inputs, and all that the outputs and the writes to state need, in the graph's order.
std::vector<const tn_value*> live_values(const tn_graph& graph);

// By the index of each live value: its place in `devices`, or beside_readers.
std::vector<int> place_values(const tn_graph& graph, const std::vector<const tn_value*>& live,
                              const Signature& signature, std::span<tn_device* const> devices);

}  // namespace tenon::core
