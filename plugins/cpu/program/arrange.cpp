#include "plugins/cpu/program/arrange.h"

#include <numeric>

namespace tenon::cpu {
namespace {

using sdk::Instruction;
using Kind = Instruction::Kind;
using AxisOrder = std::vector<int64_t>;

// Rows this long repay the work of finding their start.
constexpr int64_t wanted_columns = 32;

bool varies_along_columns(const Instruction& instruction, const sdk::Program& program) {
  const Shape& strides = instruction.layout.strides;
  return std::any_of(strides.begin() + program.outer_rank, strides.end(),
                     [](const Size& stride) { return stride != 0; });
}

// The loads set the order, unless a store has a say.
void order_for_reducing(const sdk::Program& program, const Setup& setup, AxisOrder& order) {
  const Instruction* leader = nullptr;
  for (const Instruction& instruction : program.code) {
    const bool is_access = instruction.kind == Kind::load || instruction.kind == Kind::store;
    if (!is_access || !varies_along_columns(instruction, program)) continue;
    if (instruction.kind == Kind::store) return;
    if (leader == nullptr) leader = &instruction;
  }
  if (leader == nullptr) return;
  const auto step = [&](int64_t axis) {
    const int64_t stride = std::abs(setup.largest(leader->layout.strides[axis]));
    return stride == 0 ? INT64_MAX : stride;
  };
  const auto slower = [&](int64_t a, int64_t b) { return step(a) > step(b); };
  const auto first_inner = order.begin() + program.outer_rank;
  std::stable_sort(order.begin(), first_inner, slower);
  std::stable_sort(first_inner, order.end(), slower);
}

// The stores' axis comes last, after that of a load that crosses it. Tells whether there is one.
bool order_for_mapping(const sdk::Program& program, AxisOrder& order) {
  const auto move_last = [&](int64_t axis, int64_t after) {
    const auto place = std::find(order.begin(), order.end(), axis);
    std::rotate(place, place + 1, order.end() - after);
  };
  const auto unit_axis = [](const Instruction& instruction) {
    const Shape& strides = instruction.layout.strides;
    const auto unit = std::find(strides.rbegin(), strides.rend(), 1);
    return strides.rend() - unit - 1;
  };
  const Instruction& store = program.code.back();
  if (unit_axis(store) >= 0) move_last(unit_axis(store), 0);
  for (const Instruction& load : program.code) {
    if (load.kind != Kind::load || unit_axis(load) < 0) continue;
    const Size& stride = load.layout.strides[order.back()];
    if (stride == 0 || stride == 1 || stride == -1) continue;
    move_last(unit_axis(load), 1);
    return true;
  }
  return false;
}

}  // namespace

void arrange(sdk::Program& program, const Setup& setup) {
  const size_t rank = program.shape.size();
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  const bool reduces = program.has(Kind::reduce);
  if (reduces) order_for_reducing(program, setup, order);
  const bool crossed = !reduces && order_for_mapping(program, order);

  if (!std::is_sorted(order.begin(), order.end())) {
    program.shape = sdk::permuted(program.shape, order);
    for (Instruction& instruction : program.code) {
      Shape& strides = instruction.layout.strides;
      if (!strides.empty()) strides = sdk::permuted(strides, order);
    }
  }
  while (!reduces && !crossed && program.outer_rank > 1 &&
         setup.largest(program.columns()) < wanted_columns) {
    --program.outer_rank;
  }
}

}  // namespace tenon::cpu
