// Graphs of any number of ops, in the shapes that strain different steps of planning.
#pragma once

#include <tenon/tenon.hpp>

#include <span>

namespace tenon::bench {

struct GraphShape {
  const char* name;

  // A graph of about `ops` ops. Any state that it has is `memory`, cut into pieces.
  tn::Graph (*build)(int64_t ops, const tn::Buffer& memory);
};

// Enough `memory` for each op.
constexpr int64_t state_bytes_per_op = 512;

std::span<const GraphShape> graph_shapes();

}  // namespace tenon::bench
