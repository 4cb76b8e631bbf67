#include "plugins/cuda/plan/generate/memory_order.h"

#include <numeric>

#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/sdk/draft.h"

namespace tenon::cuda {
namespace {

int64_t step_of(const Blueprint& blueprint, const Size& stride) {
  return std::max(largest(blueprint, stride), largest(blueprint, -stride));
}

// How far apart the first `points` points of the axes [begin, end) lie.
double spread(const Blueprint& blueprint, const sdk::Program& program, const sdk::Layout& layout,
              size_t begin, size_t end, int64_t points) {
  double distance = 0;
  for (size_t axis = end; axis-- > begin;) {
    const int64_t taken = std::min(largest(blueprint, program.shape[axis]), points);
    distance += static_cast<double>(taken - 1) *
                static_cast<double>(step_of(blueprint, layout.strides[axis]));
    points = ceil_div(points, taken);
  }
  return distance;
}

}  // namespace

const sdk::Instruction* main_access(const Blueprint& blueprint, const sdk::Program& program,
                                    sdk::Instruction::Kind kind) {
  const sdk::Instruction* found = nullptr;
  int64_t most = 0;
  for (const sdk::Instruction& access : program.code) {
    if (access.kind != kind) continue;
    Size elements = 1;
    for (size_t axis = 0; axis < program.shape.size(); ++axis) {
      if (access.layout.strides[axis] != 0) elements *= program.shape[axis];
    }
    if (largest(blueprint, elements) <= most) continue;
    most = largest(blueprint, elements);
    found = &access;
  }
  return found;
}

bool runs_down(const Blueprint& blueprint, const sdk::Program& program,
               const sdk::Instruction* access) {
  constexpr int64_t neighbours = 16;
  const size_t outer = program.outer_rank;
  if (access == nullptr || access->layout.strides[outer - 1] == 0 ||
      largest(blueprint, program.rows()) < neighbours)
    return false;
  const int64_t points = std::clamp<int64_t>(largest(blueprint, program.columns()), 2, neighbours);
  return spread(blueprint, program, access->layout, 0, outer, points) <=
         spread(blueprint, program, access->layout, outer, program.shape.size(), points);
}

std::optional<size_t> closest_axis(const Blueprint& blueprint, const sdk::Instruction* access) {
  std::optional<size_t> found;
  int64_t least = INT64_MAX;
  for (size_t axis = 0; access != nullptr && axis < access->layout.strides.size(); ++axis) {
    const int64_t step = step_of(blueprint, access->layout.strides[axis]);
    if (step == 0 || step > least) continue;
    least = step;
    found = axis;
  }
  return found;
}

sdk::Program in_order_of(const Blueprint& blueprint, sdk::Program program,
                         const sdk::Instruction& access) {
  std::vector<int64_t> order(program.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) {
    const int64_t step = step_of(blueprint, access.layout.strides[axis]);
    return step == 0 ? INT64_MAX : step;
  });
  // In a draft, a reduction has stride 0 on the axes that it reduces.
  Shape kept(program.shape.size(), 0);
  std::fill_n(kept.begin(), program.outer_rank, 1);
  for (sdk::Instruction& instruction : program.code) {
    if (instruction.kind == sdk::Instruction::Kind::reduce) instruction.layout.strides = kept;
  }
  sdk::permute_axes(program, order);
  sdk::finish_program(program);
  return program;
}

sdk::Program reading(const Blueprint& blueprint, const sdk::View& view) {
  const tn_type type = blueprint.schedule.storages[view.storage].type;
  return {view.shape,
          view.shape.size() - 1,
          {{.kind = sdk::Instruction::Kind::load,
            .type = is_quantized(type) ? TN_F32 : type,
            .storage = view.storage,
            .layout = view.layout}}};
}

sdk::Program storing(const Blueprint& blueprint, sdk::Program program, const sdk::View& view) {
  const auto value = static_cast<sdk::Register>(program.code.size() - 1);
  program.code.push_back({.kind = sdk::Instruction::Kind::store,
                          .type = blueprint.schedule.storages[view.storage].type,
                          .args = {sdk::no_register, value, sdk::no_register},
                          .storage = view.storage,
                          .layout = view.layout});
  return program;
}

}  // namespace tenon::cuda
