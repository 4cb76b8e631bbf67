#include "plugins/sdk/schedule.h"

#include <algorithm>
#include <cstring>

#include "common/op_table.h"
#include "common/types.h"
#include "plugins/sdk/draft.h"
#include "plugins/sdk/passes.h"
#include "plugins/sdk/prefetch.h"

namespace tenon::sdk {
namespace {

void finish_drafts(Group& group) {
  if (auto* program = std::get_if<Program>(&group.work)) finish_program(*program);
  if (auto* matmul = std::get_if<Matmul>(&group.work)) {
    finish_with_columns(matmul->activation, matmul->depth);
    for (Matmul::Section& section : matmul->sections) {
      finish_with_columns(section.epilogue, section.columns);
    }
  }
}

}  // namespace

void check_supported(const tn_node& node) {
  const OpInfo* op = find_op(node.op);
  if (op == nullptr) fail(TN_UNSUPPORTED, "op ", node.op, " is newer than this plugin");
  type_info(node.type);
  for (const tn_node* input : std::span(node.inputs, node.input_count)) type_info(input->type);
  for (const tn_attr& attr : std::span(node.attrs, node.attr_count)) {
    const bool known_mode =
        attr.tag != TN_ATTR_MODE || attr.integers[0] <= TN_RESIZE_BILINEAR_CORNERS;
    if (std::ranges::find(op->attributes, attr.tag) == op->attributes.end() || !known_mode) {
      fail(TN_UNSUPPORTED, op->name, ": attribute ", attr.tag, " is newer than this plugin");
    }
  }
}

Schedule compile(const tn_part& part, const Abilities& abilities) {
  if ((part.flags & ~uint32_t{TN_PLAN_NO_FUSION}) != 0) {
    fail(TN_UNSUPPORTED, "plan flags ", part.flags, " are newer than this plugin");
  }
  Lowered lowered = lower(part, abilities);
  Schedule schedule = std::move(lowered.schedule);
  if ((part.flags & TN_PLAN_NO_FUSION) == 0) fuse(schedule, std::move(lowered.users));
  MemoryPlanner memory(schedule);
  for (size_t at = 0; at < schedule.groups.size(); ++at) {
    prefetch_ahead(schedule.groups, at);
    finish_drafts(schedule.groups[at]);
    describe(schedule.groups[at], schedule, part);
    memory.see(at);
  }
  memory.finish();
  return schedule;
}

tn_status Schedule::describe_group(uint32_t index, tn_group_info* out_info) const {
  if (index >= groups.size()) return TN_NOT_FOUND;
  const Group& group = groups[index];
  const tn_group_info info{out_info->size,     static_cast<uint32_t>(group.nodes.size()),
                           group.nodes.data(), group.label.c_str(),
                           group.bytes,        group.operations};
  std::memcpy(out_info, &info, std::min<size_t>(info.size, sizeof info));
  return TN_OK;
}

}  // namespace tenon::sdk
