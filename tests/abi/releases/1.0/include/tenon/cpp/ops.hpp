// The ops of <tenon/ops.h>, under the same names less tn_, and operators for arithmetic.
#pragma once

#include <tenon/cpp/graph.hpp>

namespace tn::inline TN_CPP_VERSION {

// One axis, a list of them, or with {} all.
struct Axes : List<int32_t> {
  using List::List;
  Axes() = default;
  Axes(const int32_t& axis) : List(&axis, 1) {}  // NOLINT(google-explicit-constructor)
};

namespace detail {

inline void check_lengths(const char* op, uint32_t given, uint32_t wanted) {
  if (given == wanted) return;
  throw Error(TN_INVALID_ARGUMENT, std::string(op) + ": a list has " + std::to_string(given) +
                                       " entries for " + std::to_string(wanted) + " axes");
}

}  // namespace detail

// ---- Views and copies ----

inline constexpr int64_t to_end = TN_END;

inline Value reshape(Value x, Dims shape) {
  return detail::apply(tn_reshape, x, shape.size(), shape.data());
}
inline Value permute(Value x, List<int32_t> axes) {
  return detail::apply(tn_permute, x, axes.size(), axes.data());
}
inline Value transpose(Value x, int32_t axis_a = -2, int32_t axis_b = -1) {
  return detail::apply(tn_transpose, x, axis_a, axis_b);
}
inline Value slice(Value x, int32_t axis, int64_t start, int64_t stop = to_end, int64_t step = 1) {
  return detail::apply(tn_slice, x, axis, start, stop, step);
}
inline Value narrow(Value x, int32_t axis, Dim start, Dim count) {
  return detail::apply(tn_narrow, x, axis, start, count);
}
inline Value view(Value x, Dims shape, Dims strides, Dim offset = 0) {
  detail::check_lengths("view", strides.size(), shape.size());
  return detail::apply(tn_view, x, shape.size(), shape.data(), strides.data(), offset);
}
inline Value broadcast(Value x, Dims shape) {
  return detail::apply(tn_broadcast, x, shape.size(), shape.data());
}
inline Value cast(Value x, Type type) { return detail::apply(tn_cast, x, type); }
inline Value quantize(Value x, Type type, Value importance = {}) {
  return importance ? detail::apply(tn_quantize, x, type, importance.get()) : cast(x, type);
}
inline Value concat(List<Value> parts, int32_t axis) {
  const std::vector<tn_value*> raw = detail::raw_handles(parts);
  const auto join = [&](tn_value*) { return tn_concat(raw.data(), parts.size(), axis); };
  return detail::apply(join, raw.empty() ? Value() : Value(raw[0]));
}
inline Value pad(Value x, Dims before, Dims after, double value = 0) {
  detail::check_lengths("pad", after.size(), before.size());
  return detail::apply(tn_pad, x, before.size(), before.data(), after.data(), value);
}
inline Value repeat(Value x, Dims times) {
  return detail::apply(tn_repeat, x, times.size(), times.data());
}

// ---- Elementwise ----
// A number in arithmetic takes the type of the value beside it: 0.5 * x is F16 if x is.

#define TN_UNARY(name) \
  inline Value name(Value x) { return detail::apply(tn_##name, x); }
TN_UNARY(contiguous)
TN_UNARY(abs)
TN_UNARY(neg)
TN_UNARY(sign)
TN_UNARY(floor)
TN_UNARY(ceil)
TN_UNARY(round)
TN_UNARY(trunc)
TN_UNARY(sqrt)
TN_UNARY(rsqrt)
TN_UNARY(exp)
TN_UNARY(log)
TN_UNARY(sin)
TN_UNARY(cos)
TN_UNARY(tanh)
TN_UNARY(erf)
TN_UNARY(sigmoid)
TN_UNARY(relu)
TN_UNARY(gelu)
TN_UNARY(gelu_tanh)
TN_UNARY(silu)
TN_UNARY(softplus)
#undef TN_UNARY

inline Value scale(Value x, double factor, double bias = 0) {
  return detail::apply(tn_scale, x, factor, bias);
}
inline Value clamp(Value x, double low, double high) {
  return detail::apply(tn_clamp, x, low, high);
}
inline Value leaky_relu(Value x, double slope = 0.01) {
  return detail::apply(tn_leaky_relu, x, slope);
}

namespace detail {

// A number beside a float is F32, so that only the result is rounded.
inline Value number(Value beside, double value) {
  const Type type = beside.type();
  return beside.graph().fill(is_float(type) ? f32 : type, {}, value);
}

inline Value narrowed(Value result, Value like) {
  return result.type() == f32 && like.type() != f32 ? cast(result, like.type()) : result;
}

}  // namespace detail

#define TN_BINARY(name)                                                                \
  inline Value name(Value a, Value b) { return detail::apply(tn_##name, a, b.get()); } \
  inline Value name(Value a, double b) {                                               \
    return detail::narrowed(name(a, detail::number(a, b)), a);                         \
  }                                                                                    \
  inline Value name(double a, Value b) {                                               \
    return detail::narrowed(name(detail::number(b, a), b), b);                         \
  }
TN_BINARY(add)
TN_BINARY(sub)
TN_BINARY(mul)
TN_BINARY(div)
TN_BINARY(pow)
TN_BINARY(minimum)
TN_BINARY(maximum)
TN_BINARY(equal)
TN_BINARY(not_equal)
TN_BINARY(less)
TN_BINARY(less_equal)
TN_BINARY(greater)
TN_BINARY(greater_equal)
#undef TN_BINARY

// == and != are left out, since they would not mean what containers and tests expect of them.
#define TN_OPERATOR(sign, name)                                        \
  inline Value operator sign(Value a, Value b) { return name(a, b); }  \
  inline Value operator sign(Value a, double b) { return name(a, b); } \
  inline Value operator sign(double a, Value b) { return name(a, b); }
TN_OPERATOR(+, add)
TN_OPERATOR(-, sub)
TN_OPERATOR(*, mul)
TN_OPERATOR(/, div)
TN_OPERATOR(<, less)
TN_OPERATOR(<=, less_equal)
TN_OPERATOR(>, greater)
TN_OPERATOR(>=, greater_equal)
#undef TN_OPERATOR

inline Value operator-(Value x) { return neg(x); }
inline Value& operator+=(Value& a, const auto& b) { return a = a + b; }
inline Value& operator-=(Value& a, const auto& b) { return a = a - b; }
inline Value& operator*=(Value& a, const auto& b) { return a = a * b; }
inline Value& operator/=(Value& a, const auto& b) { return a = a / b; }

inline Value where(Value condition, Value a, Value b) {
  return detail::apply(tn_where, condition, a.get(), b.get());
}
inline Value where(Value condition, Value a, double b) {
  return where(condition, a, a.graph().fill(a.type(), {}, b));
}
inline Value where(Value condition, double a, Value b) {
  return where(condition, b.graph().fill(b.type(), {}, a), b);
}

// ---- Reductions ----

#define TN_REDUCTION(name)                                                      \
  inline Value name(Value x, Axes axes = {}, bool keep = false) {               \
    return detail::apply(tn_##name, x, axes.size(), axes.data(), keep ? 1 : 0); \
  }
TN_REDUCTION(sum)
TN_REDUCTION(mean)
TN_REDUCTION(max)
TN_REDUCTION(min)
TN_REDUCTION(argmax)
TN_REDUCTION(argmin)
#undef TN_REDUCTION

// ---- Along one axis ----

inline Value cumsum(Value x, int32_t axis = -1) { return detail::apply(tn_cumsum, x, axis); }
inline Value argsort(Value x, int32_t axis = -1, bool descending = false) {
  return detail::apply(tn_argsort, x, axis, descending ? 1 : 0);
}
inline Value top_k(Value x, int32_t axis, int64_t k) { return detail::apply(tn_top_k, x, axis, k); }
inline Value softmax(Value x, int32_t axis = -1) { return detail::apply(tn_softmax, x, axis); }
inline Value log_softmax(Value x, int32_t axis = -1) {
  return detail::apply(tn_log_softmax, x, axis);
}
inline Value rms_norm(Value x, int32_t axis, double epsilon) {
  return detail::apply(tn_rms_norm, x, axis, epsilon);
}
inline Value layer_norm(Value x, int32_t axis, double epsilon) {
  return detail::apply(tn_layer_norm, x, axis, epsilon);
}
inline Value group_norm(Value x, int64_t groups, double epsilon) {
  return detail::apply(tn_group_norm, x, groups, epsilon);
}
inline Value l2_norm(Value x, int32_t axis, double epsilon) {
  return detail::apply(tn_l2_norm, x, axis, epsilon);
}

// ---- Indexing and state ----

inline Value gather(Value table, Value indices, int32_t axis = 0) {
  return detail::apply(tn_gather, table, indices.get(), axis);
}
inline Value gather_along(Value x, Value indices, int32_t axis) {
  return detail::apply(tn_gather_along, x, indices.get(), axis);
}
inline Value scatter(Value base, Value indices, Value updates, int32_t axis,
                     bool accumulate = false) {
  return detail::apply(tn_scatter, base, indices.get(), updates.get(), axis, accumulate ? 1 : 0);
}
inline Value write_rows(Value state, Value indices, Value rows) {
  return detail::apply(tn_write_rows, state, indices.get(), rows.get());
}
inline Value assign(Value state, Value value) {
  return detail::apply(tn_assign, state, value.get());
}
inline Value assign_view(Value state, Value value, Dims strides, Dim offset = 0) {
  detail::check_lengths("assign_view", strides.size(), value.rank());
  return detail::apply(tn_assign_view, state, value.get(), strides.data(), offset);
}

// ---- Products ----

inline Value matmul(Value a, Value b) { return detail::apply(tn_matmul, a, b.get()); }
inline Value matmul_tf32(Value a, Value b) { return detail::apply(tn_matmul_tf32, a, b.get()); }
inline Value linear(Value x, Value weights) { return detail::apply(tn_linear, x, weights.get()); }
inline Value matmul_indexed(Value x, Value weights, Value ids) {
  return detail::apply(tn_matmul_indexed, x, weights.get(), ids.get());
}

struct AttentionOptions {
  bool causal = false;
  Value lengths = {};
  Value mask = {};
  double scale = 0;
  double soft_cap = 0;
  int64_t window = 0;
};

inline Value attention(Value q, Value k, Value v, const AttentionOptions& options = {}) {
  const uint32_t flags = (options.causal ? TN_ATTENTION_CAUSAL : 0) |
                         (options.lengths ? TN_ATTENTION_LENGTHS : 0) |
                         (options.mask ? TN_ATTENTION_MASK : 0);
  const tn_attention_options raw{sizeof raw,         flags,         options.lengths.get(),
                                 options.mask.get(), options.scale, options.soft_cap,
                                 options.window};
  return detail::apply(tn_attention, q, k.get(), v.get(), &raw);
}

struct RopeOptions {
  bool halves = false;
  Value factors = {};
  double base = 0;
  double scale = 0;
  int64_t rotated = 0;
};

inline Value rope(Value x, Value positions, const RopeOptions& options = {}) {
  const uint32_t flags =
      (options.halves ? TN_ROPE_HALVES : 0) | (options.factors ? TN_ROPE_FACTORS : 0);
  const tn_rope_options raw{sizeof raw,   flags,         options.factors.get(),
                            options.base, options.scale, options.rotated};
  return detail::apply(tn_rope, x, positions.get(), &raw);
}

// ---- Signals and images ----

// {height, width}, or one number for every spatial axis.
struct PerAxis {
  PerAxis(int64_t all = 0) : values{all, all, all} {}  // NOLINT(google-explicit-constructor)
  PerAxis(int64_t height, int64_t width) : values{height, width, 0} {}
  int64_t values[3];
};

struct WindowOptions {
  PerAxis stride = {};
  PerAxis padding = {};
  PerAxis dilation = {};
  PerAxis output_padding = {};
  uint32_t groups = 0;
};

namespace detail {

template <class Op, class Second>
Value windowed(Op op, Value x, Second second, const WindowOptions& options) {
  tn_window_options raw{sizeof raw, options.groups, {}, {}, {}, {}};
  for (int i = 0; i < 3; ++i) {
    raw.stride[i] = options.stride.values[i];
    raw.padding[i] = options.padding.values[i];
    raw.dilation[i] = options.dilation.values[i];
    raw.output_padding[i] = options.output_padding.values[i];
  }
  return apply(op, x, second, &raw);
}

}  // namespace detail

inline Value conv(Value x, Value weights, const WindowOptions& options = {}) {
  return detail::windowed(tn_conv, x, weights.get(), options);
}
inline Value conv_transpose(Value x, Value weights, const WindowOptions& options = {}) {
  return detail::windowed(tn_conv_transpose, x, weights.get(), options);
}
inline Value max_pool(Value x, PerAxis kernel, const WindowOptions& options = {}) {
  return detail::windowed(tn_max_pool, x, kernel.values, options);
}
inline Value mean_pool(Value x, PerAxis kernel, const WindowOptions& options = {}) {
  return detail::windowed(tn_mean_pool, x, kernel.values, options);
}
inline Value resize(Value x, int64_t height, int64_t width,
                    tn_resize_mode mode = TN_RESIZE_NEAREST) {
  return detail::apply(tn_resize, x, height, width, mode);
}

}  // namespace tn::inline TN_CPP_VERSION
