#include "plugins/sdk/lower/builder.h"

#include <cmath>
#include <limits>

#include "common/op_table.h"
#include "common/types.h"

namespace tenon::sdk {

using Kind = Instruction::Kind;

Register Builder::emit(Instruction instruction) {
  // The stride of an axis of size 1 means nothing. With 0 there, equal layouts compare equal.
  for (size_t axis = 0; axis < instruction.layout.strides.size(); ++axis) {
    if (shape()[axis] == 1) instruction.layout.strides[axis] = 0;
  }
  if (draft_.code.empty()) draft_.code.reserve(4);  // enough for an op with two operands
  draft_.code.push_back(std::move(instruction));
  return static_cast<Register>(draft_.code.size() - 1);
}

Register Builder::real(double value) {
  return emit({.kind = Kind::number, .type = TN_F32, .numbers = {static_cast<float>(value)}});
}

Register Builder::integer(int64_t value) {
  return emit({.kind = Kind::number, .type = TN_I64, .layout = {{}, value}});
}

Register Builder::number(tn_type type, double value) {
  if (is_float(type)) return cast(real(value), type);
  if (type == TN_BOOL) return integer(value != 0 ? 1 : 0);
  if (std::isnan(value)) return integer(0);
  const int bits = static_cast<int>(type_info(type).block_bytes) * 8 - (type == TN_U8 ? 0 : 1);
  const auto highest = static_cast<int64_t>((uint64_t{1} << bits) - 1);
  const int64_t lowest = type == TN_U8 ? 0 : -highest - 1;
  if (value >= static_cast<double>(highest)) return integer(highest);
  return integer(value <= static_cast<double>(lowest) ? lowest : static_cast<int64_t>(value));
}

Register Builder::position(std::span<const int64_t> axes) {
  const Shape steps = contiguous_strides(permuted(shape(), axes));
  Layout layout{Shape(shape().size(), 0), 0};
  for (size_t i = 0; i < axes.size(); ++i) layout.strides[axes[i]] = steps[i];
  return emit({.kind = Kind::position, .type = TN_I64, .layout = layout});
}

Register Builder::count(std::span<const int64_t> axes) {
  const Size points = product(permuted(shape(), axes));
  if (points.fixed()) return real(static_cast<double>(points.constant()));
  const Layout everywhere{Shape(shape().size(), 0), points};
  return cast(emit({.kind = Kind::position, .type = TN_I64, .layout = everywhere}), TN_F32);
}

Instruction Builder::access(Kind kind, const View& view, const std::optional<Index>& index) const {
  const tn_type type = storages_[view.storage].type;
  Instruction instruction{.kind = kind,
                          .type = is_quantized(type) ? TN_F32 : type,
                          .storage = view.storage,
                          .layout = broadcast_to(view, shape()).layout};
  if (index) {
    instruction.args[0] = index->value;
    instruction.index_stride = index->stride;
    instruction.index_limit = index->limit;
  }
  return instruction;
}

Register Builder::load(const View& view, const std::optional<Index>& index) {
  return emit(access(Kind::load, view, index));
}

// The load comes before its guard, since an activation's value is its draft's first register.
Register Builder::load(const PaddedView& padded) {
  const Register value = load(padded.view);
  Register guard = no_register;
  for (const PaddedView::Bound& bound : padded.bounds) {
    const Register place = emit({.kind = Kind::position, .type = TN_I64, .layout = bound.place});
    const Register after_start = apply(TN_OP_GREATER_EQUAL, place, integer(0));
    const Register holds =
        apply(TN_OP_MINIMUM, after_start, apply(TN_OP_LESS, place, integer(bound.size)));
    guard = guard == no_register ? holds : apply(TN_OP_MINIMUM, guard, holds);
  }
  draft_.code[value].args[1] = guard;
  if (guard != no_register) draft_.code[value].numbers[0] = padded.padding;
  return value;
}

void Builder::store(const View& view, Register value, const std::optional<Index>& index) {
  Instruction instruction = access(Kind::store, view, index);
  const bool converts = is_float(instruction.type) != is_float(draft_.code[value].type) ||
                        instruction.type == TN_BOOL;
  instruction.args[1] = converts ? cast(value, instruction.type) : value;
  emit(std::move(instruction));
}

Register Builder::apply(tn_op op, Register a, Register b, Register c) {
  tn_type type = is_float(draft_.code[op == TN_OP_WHERE ? b : a].type) ? TN_F32 : TN_I64;
  if (find_op(op)->family == Family::comparison) type = TN_BOOL;
  return emit({.kind = Kind::apply, .type = type, .op = op, .args = {a, b, c}});
}

Register Builder::cast(Register value, tn_type type) {
  const tn_type from = draft_.code[value].type;
  if (from == type || type == (is_float(from) ? TN_F32 : TN_I64)) return value;
  return emit({.kind = Kind::cast, .type = type, .args = {value, no_register, no_register}});
}

Register Builder::reduce(tn_op op, Register value, std::span<const int64_t> axes) {
  if (product(permuted(shape(), axes)) == 1) return value;
  Shape kept = shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  return emit(
      {.kind = Kind::reduce,
       .type = is_float(draft_.code[value].type) ? TN_F32 : TN_I64,
       .op = op,
       .args = {value, no_register, no_register},
       .layout = broadcast_to({no_storage, kept, Layout::contiguous(kept)}, shape()).layout});
}

Register Builder::matmul_result() {
  return emit({.kind = Kind::product, .layout = Layout::contiguous(shape())});
}

}  // namespace tenon::sdk
