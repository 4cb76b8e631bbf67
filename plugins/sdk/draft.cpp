#include "plugins/sdk/draft.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::sdk {
namespace {

using Kind = Instruction::Kind;

// Puts instructions after their arguments, drops the dead and merges the equal. Stores come last.
class Ordering {
 public:
  explicit Ordering(std::vector<Instruction>& code)
      : code_(code), placed_(code.size(), no_register) {}

  void run() && {
    SmallVector<Register, 4> stores;
    for (size_t i = 0; i < code_.size(); ++i) {
      if (code_[i].kind == Kind::store) stores.push_back(static_cast<Register>(i));
    }
    if (stores.empty()) place(0);
    for (const Register store : stores) {
      for (const Register arg : code_[store].args) place(arg);
    }
    for (const Register store : stores) place(store);

    // An instruction that an earlier swap has displaced is where that swap's other one came from.
    for (Register i = 0; i < std::ssize(order_); ++i) {
      while (order_[i] < i) order_[i] = order_[order_[i]];
      if (order_[i] != i) std::swap(code_[i], code_[order_[i]]);
    }
    code_.resize(order_.size());
  }

 private:
  Register place(Register old) {
    if (old == no_register) return no_register;
    if (placed_[old] != no_register) return placed_[old];
    Instruction& instruction = code_[old];
    for (Register& arg : instruction.args) arg = place(arg);
    const Register* equal = std::ranges::find_if(order_, [&](Register other) {
      // 0.0 and -0.0 compare equal, but are different numbers.
      return code_[other] == instruction &&
             std::signbit(code_[other].numbers[0]) == std::signbit(instruction.numbers[0]);
    });
    placed_[old] = static_cast<Register>(equal - order_.begin());
    if (equal == order_.end()) order_.push_back(old);
    return placed_[old];
  }

  std::vector<Instruction>& code_;
  SmallVector<Register, 32> placed_;  // by old register: the new one
  SmallVector<Register, 32> order_;   // and the reverse
};

template <class Change>
void change_strides(Program& program, Change&& change) {
  for (Instruction& instruction : program.code) {
    const Kind kind = instruction.kind;
    if (!instruction.layout.strides.empty() || kind == Kind::position || kind == Kind::load ||
        kind == Kind::store) {
      change(instruction.layout.strides);
    }
  }
}

void erase_axis(Program& program, size_t axis) {
  program.shape.erase(program.shape.begin() + axis);
  change_strides(program, [&](Shape& strides) { strides.erase(strides.begin() + axis); });
  if (axis < program.outer_rank) --program.outer_rank;
}

void insert_unit_axis(Program& program, size_t axis) {
  program.shape.insert(program.shape.begin() + axis, 1);
  change_strides(program, [&](Shape& strides) { strides.insert(strides.begin() + axis, 0); });
}

// Drops axes of size 1 and merges neighbours, but never across `outer_rank`.
void merge_axes(Program& program) {
  for (Instruction& instruction : program.code) {
    if (instruction.kind == Kind::reduce || instruction.kind == Kind::product) {
      instruction.layout = {};
    }
  }
  for (size_t axis = program.shape.size(); axis-- > 0;) {
    if (program.shape[axis] == 1) erase_axis(program, axis);
  }
  for (size_t axis = program.shape.size(); axis-- > 1;) {
    bool follows = axis != program.outer_rank;
    change_strides(program, [&](const Shape& strides) {
      follows = follows && strides[axis - 1] == strides[axis] * program.shape[axis];
    });
    if (!follows) continue;
    program.shape[axis] *= program.shape[axis - 1];
    erase_axis(program, axis - 1);
  }
}

void complete(Program& program) {
  if (program.outer_rank == program.shape.size()) insert_unit_axis(program, program.outer_rank);
  if (program.outer_rank == 0) insert_unit_axis(program, program.outer_rank++);
  Ordering(program.code).run();
}

}  // namespace

void split_axis(Program& draft, size_t axis, const Shape& sizes) {
  change_strides(draft, [&](Shape& strides) {
    strides = with_axis_split({no_storage, draft.shape, {strides, 0}}, axis, sizes).layout.strides;
  });
  draft.shape.insert(draft.shape.erase(draft.shape.begin() + axis), sizes.begin(), sizes.end());
}

void append_axis(Program& draft, const Size& size) {
  insert_unit_axis(draft, draft.shape.size());
  draft.shape.back() = size;
}

void permute_axes(Program& draft, std::span<const int64_t> order) {
  change_strides(draft, [&](Shape& strides) { strides = permuted(strides, order); });
  draft.shape = permuted(draft.shape, order);
}

uint32_t reduced_axes(const Program& draft, const Instruction& reduce) {
  uint32_t axes = 0;
  for (size_t axis = 0; axis < draft.shape.size(); ++axis) {
    if (draft.shape[axis] != 1 && reduce.layout.strides[axis] == 0) axes |= 1U << axis;
  }
  return axes;
}

std::optional<size_t> rank_before(const Shape& shape, const Size& columns) {
  Size trailing = 1;
  for (size_t rank = shape.size();; trailing *= shape[--rank]) {
    if (trailing == columns) return rank;
    if (rank == 0) return std::nullopt;
  }
}

void finish_program(Program& draft) {
  const auto reduce = std::ranges::find(draft.code, Kind::reduce, &Instruction::kind);
  if (reduce == draft.code.end()) {
    draft.outer_rank = 0;
    merge_axes(draft);
    draft.outer_rank = std::max<size_t>(draft.shape.size(), 1) - 1;
  } else {
    const uint32_t inner = reduced_axes(draft, *reduce);
    AxisList order(draft.shape.size());
    std::iota(order.begin(), order.end(), 0);
    const auto first_inner = std::stable_partition(
        order.begin(), order.end(), [&](int64_t axis) { return (inner >> axis & 1) == 0; });
    draft.outer_rank = first_inner - order.begin();
    permute_axes(draft, order);
    merge_axes(draft);
  }
  complete(draft);
}

void finish_with_columns(Program& draft, const Size& columns) {
  draft.outer_rank = rank_before(draft.shape, columns).value();
  merge_axes(draft);
  complete(draft);
}

}  // namespace tenon::sdk
