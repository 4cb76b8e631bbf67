#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

tn_type common_type(const tn_value& a, const tn_value& b) {
  if (a.type == b.type) return a.type;
  require(is_float(a.type) && is_float(b.type), "only floats of different types mix; cast first");
  return TN_F32;
}

tn_value* build_binary(tn_op op, tn_value* a, tn_value* b, const char* call) {
  return build(
      {a, b},
      [&] {
        const tn_type type = common_type(*a, *b);
        const bool compares = find_op(op)->family == Family::comparison;
        return Node(op, compares ? TN_BOOL : type,
                    broadcast_shapes(a->graph->symbols, a->shape, b->shape), {a, b})
            .add();
      },
      call);
}

Node unary_node(tn_op op, tn_value* x) { return {op, x->type, x->shape, {x}}; }

tn_value* build_unary(tn_op op, tn_value* x, const char* call) {
  return build(
      {x}, [&] { return unary_node(op, x).add(); }, call);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): they define functions
#define TN_BINARY(name, OP) \
  tn_value* tn_##name(tn_value* a, tn_value* b) { return build_binary(TN_OP_##OP, a, b, __func__); }
#define TN_UNARY(name, OP) \
  tn_value* tn_##name(tn_value* x) { return build_unary(TN_OP_##OP, x, __func__); }
// NOLINTEND(bugprone-macro-parentheses)

TN_BINARY(add, ADD)
TN_BINARY(sub, SUB)
TN_BINARY(mul, MUL)
TN_BINARY(div, DIV)
TN_BINARY(pow, POW)
TN_BINARY(minimum, MINIMUM)
TN_BINARY(maximum, MAXIMUM)
TN_BINARY(equal, EQUAL)
TN_BINARY(not_equal, NOT_EQUAL)
TN_BINARY(less, LESS)
TN_BINARY(less_equal, LESS_EQUAL)
TN_BINARY(greater, GREATER)
TN_BINARY(greater_equal, GREATER_EQUAL)

TN_UNARY(abs, ABS)
TN_UNARY(neg, NEG)
TN_UNARY(sign, SIGN)
TN_UNARY(floor, FLOOR)
TN_UNARY(ceil, CEIL)
TN_UNARY(round, ROUND)
TN_UNARY(trunc, TRUNC)
TN_UNARY(sqrt, SQRT)
TN_UNARY(rsqrt, RSQRT)
TN_UNARY(exp, EXP)
TN_UNARY(log, LOG)
TN_UNARY(sin, SIN)
TN_UNARY(cos, COS)
TN_UNARY(tanh, TANH)
TN_UNARY(erf, ERF)
TN_UNARY(sigmoid, SIGMOID)
TN_UNARY(relu, RELU)
TN_UNARY(gelu, GELU)
TN_UNARY(gelu_tanh, GELU_TANH)
TN_UNARY(silu, SILU)
TN_UNARY(softplus, SOFTPLUS)

tn_value* tn_where(tn_value* condition, tn_value* a, tn_value* b) {
  return build({condition, a, b}, [&] {
    require(condition->type == TN_BOOL, "the condition must be BOOL");
    const Symbols& symbols = a->graph->symbols;
    const Shape shape =
        broadcast_shapes(symbols, condition->shape, broadcast_shapes(symbols, a->shape, b->shape));
    return Node(TN_OP_WHERE, common_type(*a, *b), shape, {condition, a, b}).add();
  });
}

tn_value* tn_scale(tn_value* x, double factor, double bias) {
  return build({x}, [&] {
    return unary_node(TN_OP_SCALE, x).real(TN_ATTR_SCALE, factor).real(TN_ATTR_VALUE, bias).add();
  });
}

tn_value* tn_clamp(tn_value* x, double low, double high) {
  return build({x}, [&] {
    require(low <= high, "the limits ", low, " and ", high, " are not in order");
    return unary_node(TN_OP_CLAMP, x).real(TN_ATTR_LOW, low).real(TN_ATTR_HIGH, high).add();
  });
}

tn_value* tn_leaky_relu(tn_value* x, double slope) {
  return build({x},
               [&] { return unary_node(TN_OP_LEAKY_RELU, x).real(TN_ATTR_SCALE, slope).add(); });
}
