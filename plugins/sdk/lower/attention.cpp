// Attention and RoPE.
#include <cmath>

#include "common/error.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

// How RoPE's last axis splits into the pairs and the two sides of a pair.
struct Pairing {
  Shape sizes;
  size_t pair_axis;  // 0 or 1, within `sizes`
  size_t side_axis() const { return 1 - pair_axis; }
};

// The cosines and the signed sines, as [positions..., 1, pairing...]. All layers share them.
const std::vector<View>& rope_tables(Lowering& in, const Pairing& pairing) {
  const bool has_factors = in.node().input_count > 2;
  const int64_t rotated = in.integer(TN_ATTR_ROTATED);
  const std::array numbers{std::pow(in.real(TN_ATTR_BASE), -2.0 / static_cast<double>(rotated)),
                           in.real(TN_ATTR_SCALE)};
  std::vector<View>& tables = in.shared[cat(
      "rope ", in.input_identity(1), ' ', in.input_identity(has_factors ? 2 : 1), ' ', rotated, ' ',
      pairing.pair_axis, ' ', std::hexfloat, numbers[0], ' ', numbers[1])];
  if (!tables.empty()) return tables;

  const size_t first = in.input(1).shape.size() + 1;
  const View positions =
      with_axes_inserted(in.input(1), first - 1, {1, pairing.sizes[0], pairing.sizes[1]});
  tables = {in.temporary(TN_F32, positions.shape), in.temporary(TN_F32, positions.shape)};
  Builder b = in.program(positions.shape);
  const auto axis = [&](size_t within) { return static_cast<int64_t>(first + within); };
  const Register angle = b.emit(
      {.kind = Instruction::Kind::angle,
       .args = {b.load(positions), b.position(axis(pairing.pair_axis)),
                has_factors ? b.load(with_axes_inserted(in.input(2), pairing.side_axis(), {2}))
                            : b.real(1)},
       .numbers = numbers});
  const Register side = b.cast(b.position(axis(pairing.side_axis())), TN_F32);
  const Register sign = b.sub(b.add(side, side), b.real(1));
  b.store(tables[0], b.apply(TN_OP_COS, angle));
  b.store(tables[1], b.mul(b.apply(TN_OP_SIN, angle), sign));
  in.add(b.take());
  return tables;
}

}  // namespace

View lower_rope(Lowering& in) {
  const int64_t rotated = in.integer(TN_ATTR_ROTATED);
  const Pairing pairing =
      in.integer(TN_ATTR_HALVES) != 0 ? Pairing{{2, rotated / 2}, 1} : Pairing{{rotated / 2, 2}, 0};
  const std::vector<View>& tables = rope_tables(in, pairing);
  const size_t last = in.shape().size() - 1;
  const auto turning = [&](const View& view) {
    return with_axis_split(narrowed(view, last, 0, rotated), last, pairing.sizes);
  };
  const auto resting = [&](const View& view) {
    return narrowed(view, last, rotated, view.shape[last] - rotated);
  };

  View result = in.temporary(in.node().type, in.shape());
  const View x = turning(in.input(0));
  Builder b = in.program(x.shape);
  const Register own = b.load(x);
  const Register other = b.load(flipped(x, last + pairing.side_axis()));
  const Register along = b.mul(own, b.load(tables[0]));
  b.store(turning(result), b.add(along, b.mul(other, b.load(tables[1]))));
  in.add(b.take());
  in.copy(resting(result), resting(in.input(0)));
  return result;
}

View lower_attention(Lowering& in) {
  const Shape& shape = in.shape();
  const Size& key_count = in.input(1).shape[1];
  if (key_count == 0) return in.filled(TN_F32, shape, 0);
  const tn_type cache_type = in.node().inputs[1]->type;
  Attention attention{.queries = in.in_rows(in.input(0), TN_F32),
                      .keys = in.in_rows(in.input(1), cache_type),
                      .values = in.in_rows(in.input(2), cache_type),
                      .result = in.temporary(TN_F32, shape),
                      .scale = in.real(TN_ATTR_SCALE),
                      .soft_cap = in.real(TN_ATTR_SOFT_CAP),
                      .window = in.integer(TN_ATTR_WINDOW),
                      .causal = in.integer(TN_ATTR_CAUSAL) != 0};
  size_t next = 3;
  if (in.integer(TN_ATTR_HAS_LENGTHS) != 0) {
    attention.lengths = broadcast_to(in.in_memory(in.input(next++), TN_I32), {shape[0]});
  }
  if (in.integer(TN_ATTR_HAS_MASK) != 0) {
    attention.mask = broadcast_to(in.in_memory(in.input(next), TN_F32),
                                  {shape[0], shape[2], shape[1], key_count});
  }
  View result = attention.result;
  in.add(std::move(attention));
  return result;
}

}  // namespace tenon::sdk
