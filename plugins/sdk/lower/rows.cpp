// Ops that work along axes: reductions, norms, running sums and sorts.
#include <cmath>
#include <numeric>

#include "common/types.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

using Axes = std::span<const int64_t>;

Register mean_of(Builder& b, Register x, Axes axes) {
  const Register sum = b.reduce(TN_OP_ADD, x, axes);
  return b.div(sum, b.count(axes));
}

// A loser falls short of the extreme. That is NaN if any element is, and then all others are held
// below a bar instead, which a NaN never is.
Register first_winner(Builder& b, tn_op extreme, Register x, bool floats, Axes axes) {
  const bool largest = extreme == TN_OP_MAXIMUM;
  Register bar = b.reduce(extreme, x, axes);
  if (floats) {
    const double sign = largest ? 1 : -1;
    const Register has_nan = b.apply(TN_OP_NOT_EQUAL, bar, bar);
    const Register cap = b.apply(TN_OP_WHERE, has_nan, b.real(0), b.real(sign * INFINITY));
    x = b.apply(largest ? TN_OP_MINIMUM : TN_OP_MAXIMUM, x, cap);
    bar = b.apply(TN_OP_WHERE, has_nan, b.real(sign), bar);
  }
  const Register loses = b.apply(largest ? TN_OP_LESS : TN_OP_GREATER, x, bar);
  const Register never = b.integer(INT32_MAX);
  return b.reduce(TN_OP_MINIMUM, b.apply(TN_OP_WHERE, loses, never, b.position(axes)), axes);
}

Register reduced(Builder& b, tn_op op, Register x, bool floats, Axes axes) {
  switch (op) {
    case TN_OP_SUM:
      return b.reduce(TN_OP_ADD, x, axes);
    case TN_OP_MEAN:
      return mean_of(b, x, axes);
    case TN_OP_MAX:
      return b.reduce(TN_OP_MAXIMUM, x, axes);
    case TN_OP_MIN:
      return b.reduce(TN_OP_MINIMUM, x, axes);
    default:
      return first_winner(b, op == TN_OP_ARGMAX ? TN_OP_MAXIMUM : TN_OP_MINIMUM, x, floats, axes);
  }
}

Register normalized(Builder& b, tn_op op, Register x, Axes axes, double epsilon) {
  if (op == TN_OP_SOFTMAX || op == TN_OP_LOG_SOFTMAX) {
    const Register shifted = b.sub(x, b.reduce(TN_OP_MAXIMUM, x, axes));
    const Register weight = b.apply(TN_OP_EXP, shifted);
    const Register total = b.reduce(TN_OP_ADD, weight, axes);
    if (op == TN_OP_LOG_SOFTMAX) return b.sub(shifted, b.apply(TN_OP_LOG, total));
    return b.mul(weight, b.div(b.real(1), total));
  }
  if (op == TN_OP_L2_NORM) {
    const Register length = b.apply(TN_OP_SQRT, b.reduce(TN_OP_ADD, b.mul(x, x), axes));
    return b.div(x, b.apply(TN_OP_MAXIMUM, length, b.real(epsilon)));
  }
  if (op != TN_OP_RMS_NORM) x = b.sub(x, mean_of(b, x, axes));
  const Register variance = mean_of(b, b.mul(x, x), axes);
  return b.mul(x, b.apply(TN_OP_RSQRT, b.add(variance, b.real(epsilon))));
}

// The operand, with the op's axis last.
View operand_lines(Lowering& in) {
  return with_axis_last(in.for_lines(in.input(0)), in.integer(TN_ATTR_AXIS));
}

}  // namespace

View lower_reduction(Lowering& in) {
  const View& x = in.input(0);
  const tn_op op = in.node().op;
  if (product(x.shape) == 0)
    return in.filled(in.node().type, in.shape(), op == TN_OP_MEAN ? NAN : 0);
  View result = in.temporary(in.node().type, in.shape());
  Builder b = in.program(x.shape);
  b.store(result, reduced(b, op, b.load(x), is_float(in.node().inputs[0]->type),
                          in.integers(TN_ATTR_AXES)));
  in.add(b.take());
  return result;
}

View lower_normalization(Lowering& in) {
  View x = in.input(0);
  std::vector<int64_t> axes{in.integer(TN_ATTR_AXIS)};
  if (in.node().op == TN_OP_GROUP_NORM) {
    const int64_t groups = in.integer(TN_ATTR_GROUPS);
    x = with_axis_split(x, 1, {groups, x.shape[1].divided_by(groups).value()});
    axes.resize(x.shape.size() - 2);
    std::iota(axes.begin(), axes.end(), 2);
    if (in.abilities().prefers_rows && !is_contiguous(x.shape, x.layout)) {
      x = in.copied(x, in.node().type);
      Builder b = in.program(x.shape);
      b.store(x, normalized(b, in.node().op, b.load(x), axes, in.real(TN_ATTR_EPSILON)));
      in.add(b.take());
      return in.reshape(x, in.shape());
    }
  }
  Builder b = in.program(x.shape);
  return in.yield(b, normalized(b, in.node().op, b.load(x), axes, in.real(TN_ATTR_EPSILON)));
}

View lower_cumsum(Lowering& in) {
  const View source = operand_lines(in);
  View result = in.temporary(in.node().type, in.shape());
  in.add(Scan{source, with_axis_last(result, in.integer(TN_ATTR_AXIS))});
  return result;
}

View lower_sort(Lowering& in) {
  const View source = operand_lines(in);
  View result = in.temporary(TN_I32, in.shape());
  const bool descending = in.node().op == TN_OP_TOP_K || in.integer(TN_ATTR_DESCENDING) != 0;
  in.add(Sort{source, with_axis_last(result, in.integer(TN_ATTR_AXIS)), descending});
  return result;
}

}  // namespace tenon::sdk
