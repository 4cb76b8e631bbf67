// Elementwise ops and casts.

// A long function of one vector fills a core's queue, unless several vectors take turns. GCC
// interleaves them only when asked.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "plugins/cpu/kernels/math.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

using Map = MapKernels::Map;

// Steps through an operand, `widest_lanes` elements at a time.
template <class T>
struct Cursor {
  explicit Cursor(const Operand& operand)
      : at(static_cast<const T*>(operand.data())), step(operand.splat() ? 0 : widest_lanes) {}
  const T* at;
  int64_t step;
};

template <class Function, class Result, class... Args>
HWY_INLINE void map_cursors(Result* result, int64_t count, Cursor<Args>... args) {
  constexpr bool on_vectors = std::is_same_v<decltype(Function()(args.at...)), Floats>;
  int64_t done = 0;
  if constexpr (on_vectors) {
    // Several vectors at once, whose instructions can then be interleaved.
    constexpr int together = 4, groups = together * lanes / widest_lanes;
    for (; done + together * lanes <= count;
         done += together * lanes, ((args.at += groups * args.step), ...)) {
      Floats values[together];
      TN_UNROLL
      for (int i = 0; i < together; ++i)
        values[i] = Function()(args.at + i * lanes / widest_lanes * args.step +
                               i * lanes % widest_lanes...);
      TN_UNROLL
      for (int i = 0; i < together; ++i) store(values[i], result + done + i * lanes);
    }
  }
  for (; done < count; done += widest_lanes, ((args.at += args.step), ...)) {
    if constexpr (on_vectors) {
#pragma GCC unroll 1
      for (int i = 0; i < widest_lanes; i += lanes)
        store(Function()(args.at + i...), result + done + i);
    } else {
      Result values[widest_lanes];  // apart from the operands, so that the compiler vectorises
#pragma GCC unroll 1
      for (int i = 0; i < widest_lanes; ++i) values[i] = Function()(args.at + i...);
      std::memcpy(result + done, values, sizeof values);
    }
  }
}

// The kernel for a function that takes pointers to `Args`, and gives a Result or a vector of them.
template <class Function, class Result, class... Args>
void map_operands(const Operand* operands, void* result, int64_t count) {
  [&]<size_t... i>(std::index_sequence<i...>) TN_LAMBDA {
    map_cursors<Function>(static_cast<Result*>(result), count, Cursor<Args>(operands[i])...);
  }
  (std::index_sequence_for<Args...>());
}

template <class Function>
struct OnVectors {
  template <class... Args>
  HWY_INLINE Floats operator()(const Args*... args) const {
    return Function()(load(args)...);
  }
};

template <class Function>
struct OnScalars {
  template <class... Args>
  HWY_INLINE auto operator()(const Args*... args) const {
    return Function()(*args...);
  }
};

template <class Function>
Map unary(Function /*function*/) {
  return map_operands<OnVectors<Function>, float, float>;
}

template <class Function>
Map binary(Function /*function*/) {
  return map_operands<OnVectors<Function>, float, float, float>;
}

template <class Result, class... Args, class Function>
Map scalar(Function /*function*/) {
  return map_operands<OnScalars<Function>, Result, Args...>;
}

#define TN_OF(...) [](auto x) TN_LAMBDA { return __VA_ARGS__; }
#define TN_OF_TWO(...) [](auto a, auto b) TN_LAMBDA { return __VA_ARGS__; }

template <class T>
Map choice_map(tn_op op) {
  // clang-format off
  switch (op) {
    case TN_OP_EQUAL: return scalar<i64, T, T>(TN_OF_TWO(a == b));
    case TN_OP_NOT_EQUAL: return scalar<i64, T, T>(TN_OF_TWO(a != b));
    case TN_OP_LESS: return scalar<i64, T, T>(TN_OF_TWO(a < b));
    case TN_OP_LESS_EQUAL: return scalar<i64, T, T>(TN_OF_TWO(a <= b));
    case TN_OP_GREATER: return scalar<i64, T, T>(TN_OF_TWO(a > b));
    case TN_OP_GREATER_EQUAL: return scalar<i64, T, T>(TN_OF_TWO(a >= b));
    case TN_OP_SIGN: return scalar<T, T>(TN_OF(x > 0 ? T{1} : x < 0 ? T{-1} : T{0}));
    case TN_OP_WHERE: return scalar<T, i64, T, T>([](i64 holds, T a, T b) TN_LAMBDA { return holds ? a : b; });
    default: fail(TN_UNSUPPORTED, "cpu: op ", op, " is not elementwise");
  }
  // clang-format on
}

Map float_map(tn_op op) {
  // clang-format off
  switch (op) {
    case TN_OP_ADD: return binary(TN_OF_TWO(a + b));
    case TN_OP_SUB: return binary(TN_OF_TWO(a - b));
    case TN_OP_MUL: return binary(TN_OF_TWO(a * b));
    case TN_OP_DIV: return binary(TN_OF_TWO(a / b));
    case TN_OP_POW: return binary(TN_OF_TWO(pow(a, b)));
    case TN_OP_MINIMUM: return binary(TN_OF_TWO(minimum(a, b)));
    case TN_OP_MAXIMUM: return binary(TN_OF_TWO(maximum(a, b)));
    case TN_OP_ABS: return unary(TN_OF(hn::Abs(x)));
    case TN_OP_NEG: return unary(TN_OF(hn::Neg(x)));
    case TN_OP_FLOOR: return unary(TN_OF(hn::Floor(x)));
    case TN_OP_CEIL: return unary(TN_OF(hn::Ceil(x)));
    case TN_OP_ROUND: return unary(TN_OF(hn::Round(x)));
    case TN_OP_TRUNC: return unary(TN_OF(hn::Trunc(x)));
    case TN_OP_SQRT: return unary(TN_OF(hn::Sqrt(x)));
    case TN_OP_RSQRT: return unary(TN_OF(splat(1.0F) / hn::Sqrt(x)));
    case TN_OP_EXP: return unary(TN_OF(exp(x)));
    case TN_OP_LOG: return unary(TN_OF(log(x)));
    case TN_OP_SIN: return unary(TN_OF(sin(x)));
    case TN_OP_COS: return unary(TN_OF(cos(x)));
    case TN_OP_TANH: return unary(TN_OF(tanh(x)));
    case TN_OP_ERF: return unary(TN_OF(erf(x)));
    case TN_OP_SIGMOID: return unary(TN_OF(gated(splat(1.0F), x)));
    case TN_OP_GELU: return unary(TN_OF(gelu(x)));
    case TN_OP_GELU_TANH: return unary(TN_OF(gelu_tanh(x)));
    case TN_OP_SILU: return unary(TN_OF(gated(x, x)));
    case TN_OP_SOFTPLUS: return unary(TN_OF(softplus(x)));
    default: return choice_map<float>(op);
  }
  // clang-format on
}

// Unsigned arithmetic wraps.
Map integer_map(tn_op op) {
  // clang-format off
  switch (op) {
    case TN_OP_ADD: return scalar<u64, u64, u64>(TN_OF_TWO(a + b));
    case TN_OP_SUB: return scalar<u64, u64, u64>(TN_OF_TWO(a - b));
    case TN_OP_MUL: return scalar<u64, u64, u64>(TN_OF_TWO(a * b));
    case TN_OP_DIV: return scalar<i64, i64, i64>(TN_OF_TWO(b == 0 ? 0 : b == -1 ? i64(-u64(a)) : a / b));
    case TN_OP_MINIMUM: return scalar<i64, i64, i64>(TN_OF_TWO(a < b ? a : b));
    case TN_OP_MAXIMUM: return scalar<i64, i64, i64>(TN_OF_TWO(a > b ? a : b));
    case TN_OP_ABS: return scalar<u64, i64>(TN_OF(x < 0 ? -u64(x) : u64(x)));
    case TN_OP_NEG: return scalar<u64, u64>(TN_OF(-x));
    default: return choice_map<i64>(op);
  }
  // clang-format on
}

template <class To>
HWY_INLINE i64 to_integer(i64 x) {
  return static_cast<To>(x);
}

template <class To>
HWY_INLINE i64 to_integer(float x) {
  using Limits = std::numeric_limits<To>;
  if (x >= static_cast<float>(Limits::max())) return Limits::max();
  if (x <= static_cast<float>(Limits::min())) return Limits::min();
  return std::isnan(x) ? 0 : static_cast<i64>(x);
}

template <class From>
Map cast_map(tn_type to) {
  if constexpr (std::is_same_v<From, float>) {
    if (to == TN_F16) return unary(TN_OF(rounded_to<Half>(x)));
    if (to == TN_BF16) return unary(TN_OF(rounded_to<Brain>(x)));
  } else {
    if (to == TN_F16) return scalar<float, From>(TN_OF(from_f16(to_f16(x))));
    if (to == TN_BF16) return scalar<float, From>(TN_OF(from_bf16(to_bf16(x))));
  }
  // clang-format off
  switch (to) {
    case TN_F32: return scalar<float, From>(TN_OF(static_cast<float>(x)));
    case TN_I8: return scalar<i64, From>(TN_OF(to_integer<i8>(x)));
    case TN_U8: return scalar<i64, From>(TN_OF(to_integer<u8>(x)));
    case TN_I32: return scalar<i64, From>(TN_OF(to_integer<i32>(x)));
    case TN_I64: return scalar<i64, From>(TN_OF(to_integer<i64>(x)));
    case TN_BOOL: return scalar<i64, From>(TN_OF(x != 0));
    default: fail(TN_UNSUPPORTED, "cpu: a program cannot cast to ", type_info(to).name);
  }
  // clang-format on
}

Map find_apply(tn_op op, bool integers) { return integers ? integer_map(op) : float_map(op); }

Map find_cast(bool from_integers, tn_type to) {
  return from_integers ? cast_map<i64>(to) : cast_map<float>(to);
}

}  // namespace

extern const MapKernels map_kernels{find_apply, find_cast};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
