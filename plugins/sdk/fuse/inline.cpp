#include "plugins/sdk/fuse/inline.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/types.h"
#include "plugins/sdk/draft.h"

namespace tenon::sdk {
namespace {

using Kind = Instruction::Kind;

// Keeps a set of axes within the bits of a uint32_t.
constexpr size_t most_axes = 24;

bool has_layout(const Instruction& instruction) {
  return instruction.kind != Kind::number && instruction.kind != Kind::apply &&
         instruction.kind != Kind::cast && instruction.kind != Kind::angle;
}

// A producer's layout as the consumer's axes see it.
std::optional<Layout> followed(const Shape& from, const Layout& layout, const Shape& to,
                               const Traversal& traversal) {
  const std::optional<Layout> walked = reshaped(from, layout, permuted(to, traversal.axes));
  if (!walked) return std::nullopt;
  View view{no_storage, to, {Shape(to.size(), 0), walked->offset}};
  for (size_t i = 0; i < traversal.axes.size(); ++i) {
    const int64_t axis = traversal.axes[i];
    view.layout.strides[axis] = walked->strides[i];
    if ((traversal.flipped >> axis & 1) != 0) view = flipped(std::move(view), axis);
  }
  return std::move(view.layout);
}

// Splits one of the consumer's axes where the producer has a boundary inside it, if there is one.
bool split_at_boundary(Program& consumer, const Traversal& traversal, const Shape& produced) {
  if (consumer.shape.size() >= most_axes) return false;
  for (const Size& boundary : contiguous_strides(produced)) {
    Size below = 1;
    for (auto axis = traversal.axes.rbegin(); axis != traversal.axes.rend(); ++axis) {
      const Size size = consumer.shape[*axis];
      const std::optional<Size> inner = boundary.divided_by(below);
      const std::optional<Size> outer = inner ? size.divided_by(*inner) : std::nullopt;
      if (outer && *inner != 1 && *outer != 1) {
        split_axis(consumer, *axis, {*outer, *inner});
        return true;
      }
      below *= size;
    }
  }
  return false;
}

// The producer's code, but for its store, over the consumer's axes and as one load sees it.
std::optional<std::vector<Instruction>> code_for_load(const Program& consumer, size_t load,
                                                      const Program& producer) {
  const Traversal traversal =
      traversal_of(consumer.shape, consumer.code[load].layout, product(producer.shape)).value();
  std::vector<Instruction> code = producer.code;
  for (Instruction& instruction : code) {
    if (!has_layout(instruction) || instruction.kind == Kind::store) continue;
    auto layout = followed(producer.shape, instruction.layout, consumer.shape, traversal);
    if (!layout) return std::nullopt;
    instruction.layout = std::move(*layout);
  }
  return code;
}

// Puts the value that `code` stores in the place of a load.
void splice(Program& consumer, size_t load, std::vector<Instruction> code) {
  const auto store = std::ranges::find(code, Kind::store, &Instruction::kind);
  Register value = store->args[1];
  Register dropped = static_cast<Register>(store - code.begin());
  if (const tn_type type = store->type;
      type != code[value].type && type != TN_F32 && type != TN_I64) {
    // The store would have rounded.
    *store = {.kind = Kind::cast, .type = type, .args = {value, no_register, no_register}};
    value = std::exchange(dropped, no_register);
  }
  SmallVector<Register, 16> places(code.size());
  auto next = static_cast<Register>(consumer.code.size());
  for (Register i = 0; i < std::ssize(code); ++i) {
    if (i != dropped) places[i] = i == value ? static_cast<Register>(load) : next++;
  }
  consumer.code.resize(next);
  for (Register i = 0; i < std::ssize(code); ++i) {
    if (i == dropped) continue;
    for (Register& arg : code[i].args) arg = arg == no_register ? arg : places[arg];
    consumer.code[places[i]] = std::move(code[i]);
  }
}

}  // namespace

std::optional<Traversal> traversal_of(const Shape& shape, const Layout& layout,
                                      const Size& elements) {
  Traversal traversal;
  AxisList moving;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    if (layout.strides[axis] == 0) {
      traversal.repeats = true;
    } else {
      moving.push_back(axis);
    }
  }
  Size step = 1;
  Size offset = 0;
  while (!moving.empty()) {
    const auto next = std::ranges::find_if(moving, [&](int64_t axis) {
      return layout.strides[axis] == step || layout.strides[axis] == -step;
    });
    if (next == moving.end()) return std::nullopt;
    if (layout.strides[*next] != step) {
      traversal.flipped |= 1U << *next;
      offset += (shape[*next] - 1) * step;
    }
    step *= shape[*next];
    traversal.axes.insert(traversal.axes.begin(), *next);
    moving.erase(next);
  }
  if (step != elements || offset != layout.offset) return std::nullopt;
  return traversal;
}

bool inline_producer(Program& consumer, const Program& producer, bool may_repeat) {
  const StorageId storage =
      std::ranges::find(producer.code, Kind::store, &Instruction::kind)->storage;
  const Size elements = product(producer.shape);
  SmallVector<size_t, 4> loads;
  for (size_t i = 0; i < consumer.code.size(); ++i) {
    if (consumer.code[i].storage == storage) loads.push_back(i);
  }
  for (const size_t load : loads) {
    const std::array<Register, 3>& args = consumer.code[load].args;
    if (args[0] != no_register || args[1] != no_register) return false;  // an index, or a guard
    std::optional<Traversal> traversal;
    do {
      traversal = traversal_of(consumer.shape, consumer.code[load].layout, elements);
      if (!traversal || (traversal->repeats && !may_repeat)) return false;
    } while (consumer.shape != producer.shape &&
             split_at_boundary(consumer, *traversal, producer.shape));
  }

  SmallVector<std::vector<Instruction>, 2> copies;
  for (const size_t load : loads) {
    auto code = code_for_load(consumer, load, producer);
    if (!code) return false;
    copies.push_back(std::move(*code));
  }
  for (size_t i = 0; i < loads.size(); ++i) splice(consumer, loads[i], std::move(copies[i]));
  return true;
}

// Both sides are rewritten as if the value were stored for every point of its row.
bool inline_reduction(Program& consumer, Program producer) {
  const Instruction store = *std::ranges::find(producer.code, Kind::store, &Instruction::kind);
  const auto is_spread = [](const Layout& layout, int64_t axis) {
    return layout.strides[axis] == 0;
  };
  AxisList order(producer.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto first_spread = std::stable_partition(
      order.begin(), order.end(), [&](int64_t axis) { return !is_spread(store.layout, axis); });
  const Size row = product(permuted(producer.shape, std::span(first_spread, order.end())));
  permute_axes(producer, order);

  const auto spread_sizes = [&](const Instruction& load) {
    Shape sizes = consumer.shape;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      if (!is_spread(load.layout, axis)) sizes[axis] = 1;
    }
    return sizes;
  };
  if (product(spread_sizes(
          *std::ranges::find(consumer.code, store.storage, &Instruction::storage))) == 1) {
    if (consumer.has(Kind::reduce) || consumer.shape.size() >= most_axes) return false;
    append_axis(consumer, row);
  }
  for (Instruction& load : consumer.code) {
    if (load.storage != store.storage) continue;
    const Shape sizes = spread_sizes(load);
    if (product(sizes) != row) return false;
    const Shape within = contiguous_strides(sizes);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      load.layout.strides[axis] = sizes[axis] != 1 ? within[axis] : load.layout.strides[axis] * row;
    }
    load.layout.offset *= row;
  }
  return inline_producer(consumer, producer, false);
}

}  // namespace tenon::sdk
