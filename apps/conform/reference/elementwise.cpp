// Ops in which each element depends on one element of each operand.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "apps/conform/reference/node.h"
#include "common/types.h"

namespace tenon::conform {
namespace {

double lesser(double a, double b) { return std::isnan(b) ? b : std::min(a, b); }
double greater(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double apply_unary(const Node& node, double x) {
  switch (node.op) {
    case TN_OP_ABS:
      return std::abs(x);
    case TN_OP_NEG:
      return -x;
    case TN_OP_SIGN:
      return static_cast<int>(x > 0) - static_cast<int>(x < 0);
    case TN_OP_FLOOR:
      return std::floor(x);
    case TN_OP_CEIL:
      return std::ceil(x);
    case TN_OP_ROUND:
      return std::nearbyint(x);
    case TN_OP_TRUNC:
      return std::trunc(x);
    case TN_OP_SQRT:
      return std::sqrt(x);
    case TN_OP_RSQRT:
      return 1 / std::sqrt(x);
    case TN_OP_EXP:
      return std::exp(x);
    case TN_OP_LOG:
      return std::log(x);
    case TN_OP_SIN:
      return std::sin(x);
    case TN_OP_COS:
      return std::cos(x);
    case TN_OP_TANH:
      return std::tanh(x);
    case TN_OP_ERF:
      return std::erf(x);
    case TN_OP_SIGMOID:
      return logistic(x);
    case TN_OP_RELU:
      return greater(0, x);
    case TN_OP_LEAKY_RELU:
      return x < 0 ? x * node.real(TN_ATTR_SCALE) : x;
    case TN_OP_GELU:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case TN_OP_GELU_TANH:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case TN_OP_SILU:
      return x * logistic(x);
    case TN_OP_SOFTPLUS:
      return greater(0, x) + std::log1p(std::exp(-std::abs(x)));
    case TN_OP_SCALE:
      return x * node.real(TN_ATTR_SCALE) + node.real(TN_ATTR_VALUE);
    case TN_OP_CLAMP:
      return lesser(node.real(TN_ATTR_HIGH), greater(node.real(TN_ATTR_LOW), x));
    default:
      fail(TN_INTERNAL_ERROR, "the reference has no op ", node.op);
  }
}

double apply_binary(tn_op op, double a, double b) {
  switch (op) {
    case TN_OP_ADD:
      return a + b;
    case TN_OP_SUB:
      return a - b;
    case TN_OP_MUL:
      return a * b;
    case TN_OP_DIV:
      return a / b;
    case TN_OP_POW:
      return std::pow(a, b);
    case TN_OP_MINIMUM:
      return lesser(a, b);
    case TN_OP_MAXIMUM:
      return greater(a, b);
    case TN_OP_EQUAL:
      return a == b ? 1 : 0;
    case TN_OP_NOT_EQUAL:
      return a != b ? 1 : 0;
    case TN_OP_LESS:
      return a < b ? 1 : 0;
    case TN_OP_LESS_EQUAL:
      return a <= b ? 1 : 0;
    case TN_OP_GREATER:
      return a > b ? 1 : 0;
    case TN_OP_GREATER_EQUAL:
      return a >= b ? 1 : 0;
    default:
      fail(TN_INTERNAL_ERROR, "the reference has no op ", op);
  }
}

// Products and quotients of integers are not exact in float64.
int64_t apply_to_integers(tn_op op, int64_t a, int64_t b) {
  if (op == TN_OP_MUL) return static_cast<int64_t>(static_cast<u64>(a) * static_cast<u64>(b));
  if (op == TN_OP_DIV) return b == 0 ? 0 : a / b;
  return static_cast<int64_t>(apply_binary(op, static_cast<double>(a), static_cast<double>(b)));
}

}  // namespace

Values compute_elementwise(const Node& node) {
  std::vector<Values> operands;
  for (const Array* input : node.inputs) operands.push_back(broadcast_values(*input, node.shape));
  Values values = std::move(operands[0]);
  const bool whole = is_integer(node.type);
  for (size_t i = 0; i < values.size(); ++i) {
    double& x = values[i];
    if (node.op == TN_OP_WHERE) {
      x = operands[x != 0 ? 1 : 2][i];
    } else if (operands.size() == 1) {
      x = apply_unary(node, x);
      if (whole) x = wrap_to(node.type, static_cast<int64_t>(x));
    } else if (whole) {
      x = wrap_to(node.type, apply_to_integers(node.op, static_cast<int64_t>(x),
                                               static_cast<int64_t>(operands[1][i])));
    } else {
      x = apply_binary(node.op, x, operands[1][i]);
    }
  }
  return values;
}

}  // namespace tenon::conform
