// How far a backend's result may be from the reference's: each op's own tolerance, together with
// what its operands' errors become on the way through it.
#include <tenon/ops.h>

#include <algorithm>
#include <cmath>

#include "apps/conform/reference/node.h"
#include "apps/conform/reference/reference.h"
#include "common/types.h"

namespace tenon::conform {
namespace {

bool is_one_of(tn_op op, std::initializer_list<tn_op> ops) {
  return std::find(ops.begin(), ops.end(), op) != ops.end();
}

bool is_product(tn_op op) {
  return is_one_of(op, {TN_OP_MATMUL, TN_OP_MATMUL_INDEXED, TN_OP_CONV, TN_OP_CONV_TRANSPOSE});
}

// Whether the op only picks or converts elements, so that exact operands have one right result.
bool is_exact(const Node& node) {
  if (node.op == TN_OP_ARANGE) return false;
  if (node.op == TN_OP_SCATTER) return node.integer(TN_ATTR_ACCUMULATE) == 0;
  if (node.op == TN_OP_RESIZE) return node.integer(TN_ATTR_MODE) == TN_RESIZE_NEAREST;
  return node.op < TN_OP_ADD || (node.op >= TN_OP_MINIMUM && node.op <= TN_OP_TRUNC) ||
         is_one_of(node.op, {TN_OP_RELU, TN_OP_CLAMP, TN_OP_MAX, TN_OP_MIN, TN_OP_GATHER,
                             TN_OP_GATHER_ALONG, TN_OP_WRITE_ROWS, TN_OP_ASSIGN, TN_OP_MAX_POOL});
}

// Quantising has many right answers. On normal data their error halves with each bit of a code.
double quantizing_tolerance(tn_type type) {
  const int bits =
      visit_format(type, [](auto format) { return blocks::code_bits<decltype(format)>; });
  return std::min(0.4, 2.2 / (1 << bits));
}

double operand_tolerance(tn_type type) {
  if (is_quantized(type)) return byte_tolerance;
  return type == TN_F32 ? f32_tolerance : half_tolerance;
}

// An angle in F32 is only as precise as its size allows.
double rope_tolerance(const Node& node) {
  const double angle = root_mean_square(node.input(1).values) * node.real(TN_ATTR_SCALE);
  return rounding_tolerance(node.type) + angle * 0x1p-23;
}

double own_tolerance(const Node& node) {
  if (is_quantized(node.type)) return node.op == TN_OP_CAST ? quantizing_tolerance(node.type) : 0;
  if (is_product(node.op) || node.op == TN_OP_ATTENTION) {
    if (node.has(TN_ATTR_TF32) && node.integer(TN_ATTR_TF32) != 0) return half_tolerance;
    return std::max(operand_tolerance(node.input(0).type), operand_tolerance(node.input(1).type));
  }
  if (node.op == TN_OP_ROPE) return rope_tolerance(node);
  // A value that is a little off may round to the next number of a narrower type.
  const bool narrows = std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Array* x) {
    return x->error > 0 && x->type != node.type;
  });
  return is_exact(node) && !narrows ? 0 : rounding_tolerance(node.type);
}

double terms_in_sum(const Node& node) {
  const Array& x = node.input(0);
  if (node.op == TN_OP_CUMSUM) return static_cast<double>(x.shape[node.integer(TN_ATTR_AXIS)]);
  if (is_one_of(node.op, {TN_OP_MATMUL, TN_OP_MATMUL_INDEXED})) {
    return static_cast<double>(x.shape.back());
  }
  return static_cast<double>(x.values.size()) / static_cast<double>(product(node.shape));
}

// The size that a result has unless its terms happen to cancel. Errors do not shrink when they do.
double size_without_cancelling(const Node& node) {
  const auto size_of = [&](size_t i) { return root_mean_square(node.input(i).values); };
  switch (node.op) {
    case TN_OP_SUM:
      return size_of(0) * std::sqrt(terms_in_sum(node));
    case TN_OP_CUMSUM:
      return size_of(0) * std::sqrt(terms_in_sum(node) / 2);
    case TN_OP_MEAN:
      return size_of(0) / std::sqrt(std::max(1.0, terms_in_sum(node)));
    case TN_OP_MATMUL:
    case TN_OP_MATMUL_INDEXED:
      return size_of(0) * size_of(1) * std::sqrt(terms_in_sum(node));
    case TN_OP_LOG_SOFTMAX:
    case TN_OP_LAYER_NORM:
    case TN_OP_GROUP_NORM:
      return smallest_scale;
    default:
      return node.op >= TN_OP_EXP && node.op <= TN_OP_SCALE ? smallest_scale : 0;
  }
}

// The error in a result of size `scale` for each unit of error in the operand `x`.
double gain(const Node& node, const Array& x, double scale) {
  if (node.op == TN_OP_SCALE) return std::abs(node.real(TN_ATTR_SCALE));
  if (is_one_of(node.op, {TN_OP_EXP, TN_OP_SOFTMAX})) return scale;
  const bool keeps_relative_error =
      is_product(node.op) ||
      is_one_of(node.op, {TN_OP_MUL, TN_OP_DIV, TN_OP_POW, TN_OP_SQRT, TN_OP_RSQRT, TN_OP_SUM,
                          TN_OP_CUMSUM, TN_OP_RMS_NORM, TN_OP_LAYER_NORM, TN_OP_GROUP_NORM,
                          TN_OP_L2_NORM, TN_OP_ATTENTION});
  // An operand that has cancelled to nothing has no relative error to keep.
  const double size = root_mean_square(x.values);
  return keeps_relative_error && size > x.error ? scale / size : 1;
}

}  // namespace

double rounding_tolerance(tn_type type) {
  if (type == TN_BF16) return half_tolerance;
  return type == TN_F16 ? half_tolerance / 5 : f32_tolerance;
}

double allowed_error(const Node& node, const Values& result) {
  if (result.empty() || is_integer(node.type) || node.type == TN_BOOL) return 0;
  const double tolerance = own_tolerance(node);
  const double scale =
      tolerance == 0 ? 0 : std::max(root_mean_square(result), size_without_cancelling(node));
  double error = tolerance * scale;
  for (const Array* x : node.inputs) {
    if (x->error > 0) error = std::hypot(error, x->error * gain(node, *x, scale));
  }
  return error;
}

}  // namespace tenon::conform
