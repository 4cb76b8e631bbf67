#include "core/plan/partition.h"

#include "core/plan/placement.h"

namespace tenon::core {
namespace {

class Partitioner {
 public:
  Partitioner(const std::vector<int>& placement, const Signature& signature,
              std::span<tn_device* const> devices)
      : placement_(placement),
        signature_(signature),
        devices_(devices),
        part_of_(placement.size(), no_part),
        nodes_(placement.size()) {}

  void add(const tn_value& value) {
    if (placement_[value.index] == beside_readers) {
      // A view stays within reach of the part that computes its source.
      if (value.is_view()) part_of_[value.index] = part_of_[value.inputs[0]->index];
      return;
    }
    const size_t part = choose_part(value);
    Inputs inputs;
    for (const tn_value* input : value.inputs) inputs.push_back(obtain(*input, part));
    tn_node& node = add_node(value, part, value.op, inputs);
    part_of_[value.index] = part;

    if (value.op == TN_OP_OUTPUT) attach(node, part, port_cell(value, part));
    if (value.is_write()) result.cells[state_cell(value)].written = true;
    if (value.custom) result.custom_ops.push_back(value.custom);
  }

  Partition result;

 private:
  static constexpr size_t no_part = SIZE_MAX;

  struct PartNode {
    size_t part;
    const tn_node* node;
  };

  size_t choose_part(const tn_value& value) {
    const int device = placement_[value.index];
    // What only passes a value on joins the part that made it, unless state may have changed since.
    if ((value.is_view() || value.op == TN_OP_OUTPUT) && !value.inputs[0]->root->state) {
      const size_t source = part_of_[value.inputs[0]->index];
      if (source != no_part && result.parts[source].device == device) return source;
    }
    if (result.parts.empty() || result.parts.back().device != device) {
      result.parts.emplace_back().device = device;
    }
    return result.parts.size() - 1;
  }

  tn_node& add_node(const tn_value& value, size_t part, tn_op op, const Inputs& inputs = {}) {
    tn_node& node = result.parts[part].list.add(signature_, value, op, inputs);
    auto& nodes = nodes_[value.index];
    nodes.insert(std::ranges::lower_bound(nodes, part, {}, &PartNode::part), {part, &node});
    return node;
  }

  // Null if the part has no node for the value.
  const tn_node* node_of(const tn_value& value, size_t part) const {
    const auto& nodes = nodes_[value.index];
    const PartNode* found = std::ranges::lower_bound(nodes, part, {}, &PartNode::part);
    return found != nodes.end() && found->part == part ? found->node : nullptr;
  }

  void attach(tn_node& node, size_t part, uint32_t cell) {
    node.slot = result.parts[part].slots.size();
    result.parts[part].slots.push_back(cell);
    result.cells[cell].last_part = std::max(result.cells[cell].last_part, part);
  }

  // The part's node for a value, with any views between it and its source rebuilt.
  const tn_node* obtain(const tn_value& wanted, size_t part) {
    std::vector<const tn_value*> views;
    const tn_value* value = &wanted;
    while (node_of(*value, part) == nullptr && value->is_view() &&
           placement_[value->index] == beside_readers) {
      views.push_back(std::exchange(value, value->inputs[0]));
    }
    const tn_node* node = node_of(*value, part);
    if (node == nullptr) node = bring_in(*value, part);
    for (; !views.empty(); views.pop_back())
      node = &add_node(*views.back(), part, views.back()->op, {node});
    return node;
  }

  const tn_node* bring_in(const tn_value& value, size_t part) {
    tn_device& device = *devices_[result.parts[part].device];
    if (value.op == TN_OP_FILL || value.op == TN_OP_ARANGE) {
      if (placement_[value.index] == beside_readers) return &add_node(value, part, value.op);
    }
    if (value.constant) {
      Ref<tn_constant>& constant = constants_[{value.constant.get(), &device}];
      if (!constant) constant = value.constant->on(device);
      result.parts[part].constants.push_back(constant);
      tn_node& node = add_node(value, part, TN_OP_CONSTANT);
      node.constant = constant->object;
      return &node;
    }
    const bool own_state = value.state && value.state->buffer->reachable_from(device);
    tn_node& node = add_node(value, part, own_state ? TN_OP_STATE : TN_OP_INPUT);
    attach(node, part,
           own_state                 ? state_cell(value)
           : value.op == TN_OP_INPUT ? port_cell(value, part)
                                     : arrival_cell(value, part, node));
    return &node;
  }

  uint32_t add_cell(Cell cell) {
    result.cells.push_back(std::move(cell));
    return result.cells.size() - 1;
  }

  uint32_t exchange_cell(const tn_value& value, size_t part) {
    return add_cell({.kind = Cell::exchange,
                     .device = result.parts[part].device,
                     .bytes = value.extent.bytes,
                     .first_part = part,
                     .last_part = part});
  }

  // The value's cell for one device, made on first need.
  template <class Make>
  uint32_t cell_on(const tn_value& value, size_t part, Make make_cell) {
    const std::pair<uint32_t, int> key(value.index, result.parts[part].device);
    const auto found = cells_.find(key);
    return found != cells_.end() ? found->second : cells_.emplace(key, make_cell()).first->second;
  }

  uint32_t port_cell(const tn_value& value, size_t part) {
    return cell_on(value, part, [&] {
      return add_cell({.kind = Cell::port,
                       .device = result.parts[part].device,
                       .port_index = signature_.port(value.name),
                       .bytes = value.extent.bytes});
    });
  }

  uint32_t state_cell(const tn_value& version) {
    const auto [found, is_new] = state_cells_.try_emplace(version.state.get());
    if (is_new) {
      found->second = add_cell({.kind = Cell::state,
                                .device = -1,
                                .tensor = version.state,
                                .bytes = version.extent.bytes});
    }
    return found->second;
  }

  // Where the part that computes a value leaves it for later ones.
  uint32_t departure_cell(const tn_value& value) {
    const size_t part = part_of_[value.index];
    return cell_on(value, part, [&] {
      const uint32_t cell = exchange_cell(value, part);
      attach(result.parts[part].list.add(signature_, value, TN_OP_OUTPUT,
                                         Inputs{node_of(value, part)}),
             part, cell);
      return cell;
    });
  }

  uint32_t arrival_cell(const tn_value& value, size_t part, const tn_node& reader) {
    const uint32_t from = value.state ? state_cell(value) : departure_cell(value);
    const tn_device& device = *devices_[result.parts[part].device];
    if (!value.state && device.shares_memory_with(*devices_[result.cells[from].device]))
      return from;
    return cell_on(value, part, [&] {
      const uint32_t to = exchange_cell(value, part);
      result.cells[from].last_part = std::max(result.cells[from].last_part, part);
      result.parts[part].copies.push_back({from, to, &reader});
      return to;
    });
  }

  const std::vector<int>& placement_;
  const Signature& signature_;
  std::span<tn_device* const> devices_;
  std::vector<size_t> part_of_;
  std::vector<SmallVector<PartNode, 1>> nodes_;         // by value, in the order of the parts
  std::map<std::pair<uint32_t, int>, uint32_t> cells_;  // by value and device
  std::map<const tn_tensor*, uint32_t> state_cells_;
  std::map<std::pair<const tn_constant*, const tn_device*>, Ref<tn_constant>> constants_;
};

}  // namespace

Partition partition(const std::vector<const tn_value*>& live, const std::vector<int>& placement,
                    const Signature& signature, std::span<tn_device* const> devices) {
  Partitioner partitioner(placement, signature, devices);
  for (const tn_value* value : live) partitioner.add(*value);
  return std::move(partitioner.result);
}

std::vector<uint64_t> lay_out_arenas(Partition& partition, size_t device_count) {
  std::vector<uint64_t> ends(device_count);
  for (const Part& part : partition.parts)
    ends[part.device] = std::max(ends[part.device], add_aligned(0, part.arena_bytes));

  std::multimap<size_t, Cell*> waiting;
  for (Cell& cell : partition.cells) {
    if (cell.kind == Cell::exchange) waiting.emplace(cell.first_part, &cell);
  }
  // What crosses between layers has few sizes, so a cell takes over an idle one of its own size.
  std::map<std::pair<int, uint64_t>, std::multimap<size_t, uint64_t>> offsets_by_last_use;
  for (const auto& [first_part, cell] : waiting) {
    auto& offsets = offsets_by_last_use[{cell->device, cell->bytes}];
    if (!offsets.empty() && offsets.begin()->first < first_part) {
      cell->offset = offsets.extract(offsets.begin()).mapped();
    } else {
      cell->offset = ends[cell->device];
      ends[cell->device] = add_aligned(cell->offset, cell->bytes);
    }
    offsets.emplace(cell->last_part, cell->offset);
  }
  return ends;
}

}  // namespace tenon::core
