// Labels groups, and counts their bytes and operations at the symbols' bounds.
#include <algorithm>
#include <cmath>

#include "common/op_table.h"
#include "common/types.h"
#include "plugins/sdk/accesses.h"
#include "plugins/sdk/passes.h"

namespace tenon::sdk {
namespace {

// Counts are kept as doubles, since a product of sizes that each fit need not.
struct OperationCount {
  std::span<const int64_t> bounds;

  double points(const Shape& shape) const {
    double count = 1;
    for (const Size& size : shape) count *= static_cast<double>(size.largest(bounds));
    return count;
  }

  double operator()(const Program& program) const {
    const auto arithmetic = std::ranges::count_if(
        program.code, [](const Instruction& instruction) { return instruction.op != 0; });
    return points(program.shape) * static_cast<double>(arithmetic);
  }
  double operator()(const Matmul& matmul) const {
    double count = (*this)(matmul.activation);
    for (const Matmul::Section& section : matmul.sections) {
      count += (*this)(section.epilogue) + points(section.epilogue.shape) * points({matmul.depth}) *
                                               2 * static_cast<double>(section.weights.size());
    }
    return count;
  }
  double operator()(const Attention& attention) const {
    return 4 * points(attention.queries.shape) * points({attention.keys.shape[1]});
  }
  double operator()(const Scan& scan) const { return points(scan.source.shape); }
  template <class Other>
  double operator()(const Other& /*work*/) const {
    return 0;
  }
};

double bytes_moved(const Schedule& schedule, const Group& group) {
  const OperationCount counter{schedule.bounds};
  double bytes = 0;
  for (const Access& access : accesses(group)) {
    const Storage& storage = schedule.storages[access.storage];
    const TypeInfo& type = type_info(storage.type);
    const double elements = std::min(counter.points(*access.shape), counter.points(storage.shape));
    bytes +=
        elements * static_cast<double>(type.block_bytes) / static_cast<double>(type.block_size);
  }
  return bytes;
}

std::string label_of(const Group& group, const tn_part& part) {
  SmallVector<tn_op, 8> seen;
  std::string label;
  for (const uint32_t index : group.nodes) {
    const tn_op op = part.nodes[index]->op;
    if (std::ranges::find(seen, op) != seen.end()) continue;
    seen.push_back(op);
    label.append(label.empty() ? "" : "+").append(find_op(op)->name);
  }
  return label;
}

uint64_t saturated(double count) { return static_cast<uint64_t>(std::fmin(count, 0x1p63)); }

}  // namespace

void describe(Group& group, const Schedule& schedule, const tn_part& part) {
  std::ranges::sort(group.nodes);
  group.nodes.erase(std::unique(group.nodes.begin(), group.nodes.end()), group.nodes.end());
  group.label = label_of(group, part);
  group.bytes = saturated(bytes_moved(schedule, group));
  group.operations = saturated(std::visit(OperationCount{schedule.bounds}, group.work));
}

}  // namespace tenon::sdk
