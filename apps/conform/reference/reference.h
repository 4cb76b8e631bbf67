// The float64 reference: an interpreter of a graph's nodes that shares no code with any backend.
#pragma once

#include <tenon/graph.h>

#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "apps/conform/reference/array.h"

namespace tenon::conform {

using NamedArrays = std::map<std::string, std::shared_ptr<const Array>>;

// A backend must fail the same run with TN_OUT_OF_RANGE.
struct IndexOutOfRange : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs a graph that has no symbols. `leaves` holds its inputs, constants and state by name. The
// result holds its outputs, and each state's last version.
NamedArrays run_reference(const tn_graph* graph, const NamedArrays& leaves);

// The relative L2 error that one op may have in F32, with 16-bit rounding, and with activations in
// 8-bit blocks.
inline constexpr double f32_tolerance = 1e-5;
inline constexpr double half_tolerance = 5e-3;
inline constexpr double byte_tolerance = 2e-2;

// The error of an elementwise function is relative to its result, or to this if that is smaller.
inline constexpr double smallest_scale = 0.1;

// The tolerance of an op that computes in F32 and rounds to `type`.
double rounding_tolerance(tn_type type);

}  // namespace tenon::conform
