// The table of ops, from which the core checks nodes and the plugins decide what they support.
#pragma once

#include <tenon/op_codes.h>

#include <array>

namespace tenon {

// Ops of one family share their shape rule and their lowering.
enum class Family { leaf, view, unary, binary, comparison, reduction, normalization, write, other };

// The types that an op takes as its main operand.
enum class Domain {
  any,
  plain,    // all but the quantised
  numbers,  // floats and integers
  floats,
  weights  // floats and the quantised
};

struct OpInfo {
  tn_op op;
  const char* name;
  Family family;
  Domain domain;
  std::array<tn_attr_tag, 6> attributes;  // those that it may have, then zeros
};

inline constexpr std::array op_table{
    OpInfo{TN_OP_INPUT, "input", Family::leaf, Domain::any, {}},
    OpInfo{TN_OP_CONSTANT, "constant", Family::leaf, Domain::any, {}},
    OpInfo{TN_OP_STATE, "state", Family::leaf, Domain::any, {}},
    OpInfo{TN_OP_OUTPUT, "output", Family::other, Domain::any, {}},
    OpInfo{TN_OP_FILL, "fill", Family::other, Domain::plain, {TN_ATTR_VALUE}},
    OpInfo{TN_OP_ARANGE, "arange", Family::other, Domain::numbers, {TN_ATTR_VALUE, TN_ATTR_SCALE}},
    OpInfo{TN_OP_CUSTOM, "custom", Family::other, Domain::any, {TN_ATTR_OBJECT}},
    OpInfo{TN_OP_RESHAPE, "reshape", Family::view, Domain::any, {}},
    OpInfo{TN_OP_PERMUTE, "permute", Family::view, Domain::any, {TN_ATTR_AXES}},
    OpInfo{TN_OP_SLICE, "slice", Family::view, Domain::any, {TN_ATTR_STARTS, TN_ATTR_STRIDES}},
    OpInfo{TN_OP_VIEW, "view", Family::view, Domain::any, {TN_ATTR_STRIDES, TN_ATTR_OFFSET}},
    OpInfo{TN_OP_BROADCAST, "broadcast", Family::view, Domain::any, {}},
    OpInfo{TN_OP_CONTIGUOUS, "contiguous", Family::other, Domain::plain, {}},
    OpInfo{TN_OP_CAST, "cast", Family::other, Domain::any, {}},
    OpInfo{TN_OP_CONCAT, "concat", Family::other, Domain::plain, {TN_ATTR_AXIS}},
    OpInfo{TN_OP_PAD, "pad", Family::other, Domain::plain, {TN_ATTR_STARTS, TN_ATTR_VALUE}},
    OpInfo{TN_OP_REPEAT, "repeat", Family::other, Domain::plain, {}},
    OpInfo{TN_OP_ADD, "add", Family::binary, Domain::numbers, {}},
    OpInfo{TN_OP_SUB, "sub", Family::binary, Domain::numbers, {}},
    OpInfo{TN_OP_MUL, "mul", Family::binary, Domain::numbers, {}},
    OpInfo{TN_OP_DIV, "div", Family::binary, Domain::numbers, {}},
    OpInfo{TN_OP_POW, "pow", Family::binary, Domain::floats, {}},
    OpInfo{TN_OP_MINIMUM, "minimum", Family::binary, Domain::plain, {}},
    OpInfo{TN_OP_MAXIMUM, "maximum", Family::binary, Domain::plain, {}},
    OpInfo{TN_OP_EQUAL, "equal", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_NOT_EQUAL, "not_equal", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_LESS, "less", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_LESS_EQUAL, "less_equal", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_GREATER, "greater", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_GREATER_EQUAL, "greater_equal", Family::comparison, Domain::plain, {}},
    OpInfo{TN_OP_WHERE, "where", Family::other, Domain::plain, {}},
    OpInfo{TN_OP_ABS, "abs", Family::unary, Domain::numbers, {}},
    OpInfo{TN_OP_NEG, "neg", Family::unary, Domain::numbers, {}},
    OpInfo{TN_OP_SIGN, "sign", Family::unary, Domain::numbers, {}},
    OpInfo{TN_OP_FLOOR, "floor", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_CEIL, "ceil", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_ROUND, "round", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_TRUNC, "trunc", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SQRT, "sqrt", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_RSQRT, "rsqrt", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_EXP, "exp", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_LOG, "log", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SIN, "sin", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_COS, "cos", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_TANH, "tanh", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_ERF, "erf", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SIGMOID, "sigmoid", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_RELU, "relu", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_LEAKY_RELU, "leaky_relu", Family::unary, Domain::floats, {TN_ATTR_SCALE}},
    OpInfo{TN_OP_GELU, "gelu", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_GELU_TANH, "gelu_tanh", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SILU, "silu", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SOFTPLUS, "softplus", Family::unary, Domain::floats, {}},
    OpInfo{TN_OP_SCALE, "scale", Family::unary, Domain::floats, {TN_ATTR_SCALE, TN_ATTR_VALUE}},
    OpInfo{TN_OP_CLAMP, "clamp", Family::unary, Domain::floats, {TN_ATTR_LOW, TN_ATTR_HIGH}},
    OpInfo{TN_OP_SUM, "sum", Family::reduction, Domain::plain, {TN_ATTR_AXES}},
    OpInfo{TN_OP_MEAN, "mean", Family::reduction, Domain::floats, {TN_ATTR_AXES}},
    OpInfo{TN_OP_MAX, "max", Family::reduction, Domain::plain, {TN_ATTR_AXES}},
    OpInfo{TN_OP_MIN, "min", Family::reduction, Domain::plain, {TN_ATTR_AXES}},
    OpInfo{TN_OP_ARGMAX, "argmax", Family::reduction, Domain::plain, {TN_ATTR_AXES}},
    OpInfo{TN_OP_ARGMIN, "argmin", Family::reduction, Domain::plain, {TN_ATTR_AXES}},
    OpInfo{TN_OP_CUMSUM, "cumsum", Family::other, Domain::plain, {TN_ATTR_AXIS}},
    OpInfo{
        TN_OP_ARGSORT, "argsort", Family::other, Domain::plain, {TN_ATTR_AXIS, TN_ATTR_DESCENDING}},
    OpInfo{TN_OP_TOP_K, "top_k", Family::other, Domain::plain, {TN_ATTR_AXIS}},
    OpInfo{TN_OP_SOFTMAX, "softmax", Family::normalization, Domain::floats, {TN_ATTR_AXIS}},
    OpInfo{TN_OP_LOG_SOFTMAX, "log_softmax", Family::normalization, Domain::floats, {TN_ATTR_AXIS}},
    OpInfo{TN_OP_RMS_NORM,
           "rms_norm",
           Family::normalization,
           Domain::floats,
           {TN_ATTR_AXIS, TN_ATTR_EPSILON}},
    OpInfo{TN_OP_LAYER_NORM,
           "layer_norm",
           Family::normalization,
           Domain::floats,
           {TN_ATTR_AXIS, TN_ATTR_EPSILON}},
    OpInfo{TN_OP_GROUP_NORM,
           "group_norm",
           Family::normalization,
           Domain::floats,
           {TN_ATTR_GROUPS, TN_ATTR_EPSILON}},
    OpInfo{TN_OP_L2_NORM,
           "l2_norm",
           Family::normalization,
           Domain::floats,
           {TN_ATTR_AXIS, TN_ATTR_EPSILON}},
    OpInfo{TN_OP_GATHER, "gather", Family::other, Domain::any, {TN_ATTR_AXIS}},
    OpInfo{TN_OP_GATHER_ALONG, "gather_along", Family::other, Domain::plain, {TN_ATTR_AXIS}},
    OpInfo{
        TN_OP_SCATTER, "scatter", Family::other, Domain::plain, {TN_ATTR_AXIS, TN_ATTR_ACCUMULATE}},
    OpInfo{TN_OP_WRITE_ROWS, "write_rows", Family::write, Domain::plain, {}},
    OpInfo{TN_OP_ASSIGN, "assign", Family::write, Domain::plain, {TN_ATTR_STRIDES, TN_ATTR_OFFSET}},
    OpInfo{TN_OP_MATMUL, "matmul", Family::other, Domain::weights, {TN_ATTR_TF32}},
    OpInfo{TN_OP_MATMUL_INDEXED, "matmul_indexed", Family::other, Domain::floats, {}},
    OpInfo{TN_OP_ATTENTION,
           "attention",
           Family::other,
           Domain::floats,
           {TN_ATTR_SCALE, TN_ATTR_CAUSAL, TN_ATTR_WINDOW, TN_ATTR_SOFT_CAP, TN_ATTR_HAS_LENGTHS,
            TN_ATTR_HAS_MASK}},
    OpInfo{TN_OP_ROPE,
           "rope",
           Family::other,
           Domain::floats,
           {TN_ATTR_BASE, TN_ATTR_SCALE, TN_ATTR_ROTATED, TN_ATTR_HALVES}},
    OpInfo{TN_OP_CONV,
           "conv",
           Family::other,
           Domain::floats,
           {TN_ATTR_STRIDES, TN_ATTR_PADDING, TN_ATTR_DILATION, TN_ATTR_GROUPS}},
    OpInfo{TN_OP_CONV_TRANSPOSE,
           "conv_transpose",
           Family::other,
           Domain::floats,
           {TN_ATTR_STRIDES, TN_ATTR_PADDING, TN_ATTR_DILATION, TN_ATTR_GROUPS}},
    OpInfo{TN_OP_MAX_POOL,
           "max_pool",
           Family::other,
           Domain::floats,
           {TN_ATTR_KERNEL, TN_ATTR_STRIDES, TN_ATTR_PADDING, TN_ATTR_DILATION}},
    OpInfo{TN_OP_MEAN_POOL,
           "mean_pool",
           Family::other,
           Domain::floats,
           {TN_ATTR_KERNEL, TN_ATTR_STRIDES, TN_ATTR_PADDING, TN_ATTR_DILATION}},
    OpInfo{TN_OP_RESIZE, "resize", Family::other, Domain::floats, {TN_ATTR_MODE}},
};

constexpr const OpInfo* find_op(tn_op op) {
  for (const OpInfo& info : op_table) {
    if (info.op == op) return &info;
  }
  return nullptr;
}

}  // namespace tenon
