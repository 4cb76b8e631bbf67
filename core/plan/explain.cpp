// A plan's account of itself.
#include "core/plan/plan.h"

using namespace tenon;
using namespace tenon::core;

namespace {

struct Group {
  std::string label;
  std::vector<uint32_t> nodes;
  uint64_t bytes = 0;
  uint64_t operations = 0;
};

bool is_boundary(const tn_node& node) {
  return node.op == TN_OP_OUTPUT || find_op(node.op)->family == Family::leaf;
}

std::vector<Group> groups_of(const tn_plan& plan, const Part& part) {
  const tn_device& device = *plan.devices[part.device];
  device.check_usable();
  std::vector<Group> groups;
  if (device.plugin.plan_group == nullptr) {
    for (const tn_node* node : part.list.nodes()) {
      if (!is_boundary(*node)) groups.push_back({tn_op_name(node->op), {node->index}});
    }
    return groups;
  }
  while (true) {
    tn_group_info info{sizeof info};
    const Outcome found = attempt([&] {
      call(device.plugin.plan_group, *part.compiled, static_cast<uint32_t>(groups.size()), &info);
    });
    if (found.status == TN_NOT_FOUND) return groups;
    if (found.status != TN_OK) throw Error(found.status, found.message);
    groups.push_back({info.label != nullptr ? info.label : "",
                      {info.nodes, info.nodes + info.node_count},
                      info.bytes,
                      info.operations});
  }
}

std::string node_text(const tn_plan& plan, const tn_node& node) {
  Shape shape;
  for (const tn_dim dim : std::span(node.shape, node.rank)) {
    shape.push_back(dim >= 0 ? dim : plan.signature.sizes[TN_DIM_INDEX(dim)]);
  }
  return cat(tn_op_name(node.op), node.name[0] != 0 ? cat(" '", node.name, "'") : "", ' ',
             plan.signature.symbols.text(node.type, shape));
}

std::string group_text(const Group& group) {
  if (group.bytes == 0) return group.label;
  return cat(group.label, ": ", group.bytes, " bytes, ", group.operations, " operations");
}

const std::string& source_of(const tn_plan& plan, const Copy& copy) {
  const Cell& from = plan.partition.cells[copy.from];
  return (from.tensor ? from.tensor->buffer->device : plan.devices[from.device])->id();
}

std::string figures(const tn_plan_info& info) {
  return cat("parts ", info.parts, ", groups ", info.groups, ", copies ", info.copies,
             "; bytes: arena ", info.arena_bytes, ", constants ", info.constant_bytes, ", state ",
             info.state_bytes, "\n");
}

std::string explain_as_text(const tn_plan& plan) {
  std::string text = "plan: " + figures(plan.describe(nullptr));
  for (const Ref<tn_device>& device : plan.devices)
    text += "  " + device->id() + ": " + figures(plan.describe(device.get()));
  for (size_t index = 0; index < plan.partition.parts.size(); ++index) {
    const Part& part = plan.partition.parts[index];
    const std::string& device = plan.devices[part.device]->id();
    for (const Copy& copy : part.copies) {
      text += cat("copy ", source_of(plan, copy), " -> ", device, ": ", node_text(plan, *copy.node),
                  ", ", plan.partition.cells[copy.to].bytes, " bytes\n");
    }
    text += cat("part ", index, " on ", device, "\n");
    for (const Group& group : groups_of(plan, part)) {
      text += "  group " + group_text(group) + "\n";
      for (const uint32_t node : group.nodes)
        text += "    " + node_text(plan, *part.list.nodes().at(node)) + "\n";
    }
  }
  return text;
}

std::string dot_label(std::string_view text) {
  std::string label = "label=\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') label += '\\';
    label += letter == '&'
                 ? "&amp;"
                 : std::string(1, static_cast<unsigned char>(letter) < ' ' ? ' ' : letter);
  }
  return label + '"';
}

std::string explain_as_graphviz(const tn_plan& plan) {
  std::string text = "digraph plan {\n  node [shape=box];\n";
  std::string edges;
  std::map<uint32_t, std::string> last_writer;  // by cell
  for (size_t index = 0; index < plan.partition.parts.size(); ++index) {
    const Part& part = plan.partition.parts[index];
    std::vector<uint32_t> cells(part.list.nodes().size());  // by node, for those that have one
    const auto id = [&](uint32_t node) { return cat('n', index, '_', node); };
    const auto link_from = [&](uint32_t cell, const tn_node& node, const std::string& label) {
      if (!last_writer.contains(cell)) return;
      edges += cat("  ", last_writer[cell], " -> ", id(node.index), " [style=dashed, ",
                   dot_label(label), "];\n");
    };
    for (const Copy& copy : part.copies) {
      link_from(copy.from, *copy.node, cat("copy ", plan.partition.cells[copy.to].bytes, " bytes"));
    }
    text += cat("  subgraph cluster_", index, " {\n    ",
                dot_label(cat("part ", index, " on ", plan.devices[part.device]->id())), ";\n");
    for (const tn_node* node : part.list.nodes()) {
      text += cat("    ", id(node->index), " [", dot_label(node_text(plan, *node)),
                  is_boundary(*node) ? ", shape=ellipse" : "", "];\n");
      for (const tn_node* input : std::span(node->inputs, node->input_count)) {
        edges += cat("  ", id(input->index), " -> ", id(node->index), ";\n");
      }
      uint32_t& cell = cells[node->index];
      if (find_op(node->op)->family == Family::write) {
        cell = cells[node->inputs[0]->index];
      } else if (is_boundary(*node) && node->op != TN_OP_CONSTANT) {
        cell = part.slots[node->slot];
        if (node->op != TN_OP_OUTPUT) link_from(cell, *node, "");
      } else {
        continue;
      }
      last_writer[cell] = id(node->index);
    }
    // A node may be computed in several groups, but can be drawn in only one.
    std::set<uint32_t> drawn;
    size_t number = 0;
    for (const Group& group : groups_of(plan, part)) {
      text += cat("    subgraph cluster_", index, '_', number++, " { ",
                  dot_label(group_text(group)), ";");
      for (const uint32_t node : group.nodes)
        text += drawn.insert(node).second ? " " + id(node) + ";" : "";
      text += " }\n";
    }
    text += "  }\n";
  }
  return text + edges + "}\n";
}

}  // namespace

tn_plan_info tn_plan::describe(const tn_device* device) const {
  const auto counts = [&](const tn_device& one) { return device == nullptr || &one == device; };
  tn_plan_info info{};
  std::set<const tn_constant*> constants;
  for (const Part& part : partition.parts) {
    if (!counts(*devices[part.device])) continue;
    ++info.parts;
    info.groups += groups_of(*this, part).size();
    info.copies += part.copies.size();
    for (const Ref<tn_constant>& constant : part.constants) {
      if (constants.insert(constant.get()).second) info.constant_bytes += constant->extent.bytes;
    }
  }
  for (size_t index = 0; index < devices.size(); ++index) {
    if (counts(*devices[index])) info.arena_bytes += arena_bytes[index];
  }
  for (const Cell& cell : partition.cells) {
    if (cell.tensor && counts(*cell.tensor->buffer->device)) info.state_bytes += cell.bytes;
  }
  return info;
}

void tn_plan::profile(std::span<const tn_binding> bindings, tn_profile_fn report, void* user) {
  std::vector<std::vector<Group>> groups;
  std::vector<std::vector<double>> seconds;
  for (const Part& part : partition.parts) {
    const tn_device& device = *devices[part.device];
    if (device.plugin.plan_profile == nullptr)
      fail(TN_UNSUPPORTED, device.id(), " cannot time a plan's groups");
    seconds.emplace_back(groups.emplace_back(groups_of(*this, part)).size());
  }
  Relay relay(*devices[0], nullptr);
  run(relay, bindings, seconds);
  relay.finish();
  for (uint32_t part = 0; part < groups.size(); ++part) {
    for (size_t i = 0; i < groups[part].size(); ++i) {
      const Group& group = groups[part][i];
      const tn_group_profile timed{
          sizeof timed,        part,        devices[partition.parts[part].device].get(),
          group.label.c_str(), group.bytes, group.operations,
          seconds[part][i]};
      report(user, &timed);
    }
  }
}

const std::string& tn_plan::explain(tn_explain_format format) {
  if (format != TN_EXPLAIN_TEXT && format != TN_EXPLAIN_GRAPHVIZ) {
    fail(TN_UNSUPPORTED, "format ", format, " is unknown to this version of Tenon");
  }
  const std::lock_guard lock(explain_mutex_);
  std::string& text = explanations_[format - 1];
  if (text.empty())
    text = format == TN_EXPLAIN_TEXT ? explain_as_text(*this) : explain_as_graphviz(*this);
  return text;
}
