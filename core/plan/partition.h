// A placed graph, cut into parts that run one after another, and the memory that joins them.
#pragma once

#include "core/plan/nodes.h"

namespace tenon::core {

// The memory behind the INPUT, STATE and OUTPUT nodes of parts.
struct Cell {
  enum Kind {
    port,  // the tensor that a run binds, or its copy on `device`
    state,
    exchange  // a value that passes between parts, in the arena of `device`
  };

  Kind kind;
  int device;  // an index into the plan's devices; unused for state
  uint32_t port_index = 0;
  Ref<tn_tensor> tensor = {};  // the state
  bool written = false;        // whether the plan writes that state

  uint64_t bytes = 0;  // at the symbols' bounds
  uint64_t offset = 0;
  size_t first_part = 0, last_part = 0;  // when an exchange cell is in use
};

struct Copy {
  uint32_t from, to;    // cells
  const tn_node* node;  // the INPUT that reads it
};

struct Part {
  int device = 0;
  NodeList list;
  std::vector<uint32_t> slots;  // cells
  std::vector<Copy> copies;     // made just before the part runs
  std::vector<Ref<tn_constant>> constants;

  std::optional<void*> compiled;
  uint64_t arena_bytes = 0;
};

struct Partition {
  std::deque<Part> parts;
  std::vector<Cell> cells;
  std::vector<Ref<CustomOp>> custom_ops;
};

Partition partition(const std::vector<const tn_value*>& live, const std::vector<int>& placement,
                    const Signature& signature, std::span<tn_device* const> devices);

// Gives the exchange cells their offsets, behind the parts' own needs, and returns each device's
// arena size.
std::vector<uint64_t> lay_out_arenas(Partition& partition, size_t device_count);

}  // namespace tenon::core
