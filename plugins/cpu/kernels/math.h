// Functions of vectors, right for every argument, where Highway's serve only a range.
#pragma once

#include <numbers>

#include "plugins/cpu/kernels/simd.h"

// It must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

// The coefficients start with the constant one.
template <class... Higher>
HWY_INLINE Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

using Mask = decltype(hn::FirstN(f32s, 0));

inline HWY_NOINLINE Floats lane_by_lane(float (*function)(float, float), Floats a, Floats b) {
  float first[lanes], second[lanes];
  store(a, first);
  store(b, second);
  for (int i = 0; i < lanes; ++i) first[i] = function(first[i], second[i]);
  return load(first);
}

// Leaves the rare arguments to the C library. No lane's result may depend on its neighbours, since
// those past the end of a tile hold leftovers.
HWY_INLINE Floats where_valid(Mask valid, Floats quick, float (*function)(float, float), Floats a,
                              Floats b) {
  return hn::AllTrue(f32s, valid) ? quick
                                  : hn::IfThenElse(valid, quick, lane_by_lane(function, a, b));
}

// 2^n * e^r, for the whole n that makes r smallest. A result below 2^-126 may be 0, which spares
// the CPU its slow handling of subnormal numbers.
HWY_INLINE Floats exp(Floats x) {
  const auto vanishes = x < splat(-87.3365F);
  // On x86, Min() gives its second operand if that is NaN.
  x = hn::IfThenZeroElse(vanishes,
                         HWY_ARCH_X86 ? hn::Min(splat(89.0F), x) : minimum(x, splat(89.0F)));
  const Floats rounder = splat(0x1.8p23F);
  const Floats shifted = hn::MulAdd(x, splat(1.442695041F), rounder);
  const Floats n = shifted - rounder;
  const Floats r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  const Floats power = polynomial(r, 1.0F, 1.0F, 0.49999994F, 0.166665211F, 4.16683890e-2F,
                                  8.36871006e-3F, 1.38146130e-3F);
#if HWY_TARGET == HWY_AVX3
  return hn::IfThenZeroElse(vanishes, Floats{_mm512_scalef_ps(power.raw, n.raw)});
#else
  // Two factors, since 2^128 is no float.
  const Ints whole = as_ints(shifted) - as_ints(rounder);
  const Ints half = hn::ShiftRight<1>(whole);
  return hn::IfThenZeroElse(vanishes, power * as_floats(hn::ShiftLeft<23>(half + splat(127))) *
                                          as_floats(hn::ShiftLeft<23>(whole - half + splat(127))));
#endif
}

HWY_INLINE Mask positive_and_finite(Floats x) {
  return hn::And(x > splat(0.0F), x < splat(infinity));
}

HWY_INLINE Floats log(Floats x) {
  const Floats special = hn::IfThenElse(x == splat(0.0F), splat(-infinity), hn::Sqrt(x));
  return hn::IfThenElse(positive_and_finite(x), hn::Log(f32s, x), special);
}

// Without fused multiply-adds, Highway's reduction of the angle loses digits early.
HWY_INLINE Mask small_angle(Floats x) {
  return hn::Abs(x) < splat(HWY_NATIVE_FMA ? 8192.0F : 128.0F);
}

HWY_INLINE Floats sin(Floats x) {
  return where_valid(
      small_angle(x), hn::Sin(f32s, x), [](float a, float) { return std::sin(a); }, x, x);
}

HWY_INLINE Floats cos(Floats x) {
  return where_valid(
      small_angle(x), hn::Cos(f32s, x), [](float a, float) { return std::cos(a); }, x, x);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315,
                                       62.0F / 2835, -1382.0F / 155925);
  const Floats decay = exp(hn::Abs(x) * splat(-2.0F));
  const Floats size = (splat(1.0F) - decay) / (splat(1.0F) + decay);
  return hn::IfThenElse(hn::Abs(x) < splat(0.35F), series, hn::CopySign(size, x));
}

// For x >= 0, by a Chebyshev fit whose relative error is 1.2e-7 everywhere.
HWY_INLINE Floats erfc(Floats x) {
  const Floats t = splat(1.0F) / hn::MulAdd(x, splat(0.5F), splat(1.0F));
  const Floats fit =
      polynomial(t, -1.26551223F, 1.00002368F, 0.37409196F, 0.09678418F, -0.18628806F, 0.27886807F,
                 -1.13520398F, 1.48851587F, -0.82215223F, 0.17087277F);
  return t * exp(hn::NegMulAdd(x, x, fit));
}

// By a rational minimax fit, whose relative error is 2e-8 up to where the result rounds to 1.
HWY_INLINE Floats erf(Floats x) {
  const Floats square = x * x, one = splat(1.0F);
  const Floats above = polynomial(square, 1.12837915F, 0.190407282F, 0.0527488351F, 3.76565322e-3F,
                                  2.84883763e-4F, 2.0500838e-6F);
  const Floats below = polynomial(square, 1.0F, 0.5020768F, 0.114109453F, 0.0149692888F,
                                  1.16254473e-3F, 3.80917336e-5F);
  const Floats size = minimum(hn::Abs(x) * above / below, one);
  return hn::CopySign(hn::IfThenElse(hn::Abs(x) > splat(3.9F), one, size), x);
}

// x * sigmoid(gate)
HWY_INLINE Floats gated(Floats x, Floats gate) { return x / (splat(1.0F) + exp(hn::Neg(gate))); }

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = splat(0.5F) * erfc(hn::Abs(x) * splat(0.7071067812F));
  return x * hn::IfThenElse(x < splat(0.0F), tail, splat(1.0F) - tail);
}

HWY_INLINE Floats gelu_tanh(Floats x) {
  return gated(x, x * polynomial(x * x, 1.595769122F, 1.595769122F * 0.044715F));
}

HWY_INLINE Floats softplus(Floats x) {
  return maximum(x, splat(0.0F)) + hn::Log1p(f32s, exp(hn::Neg(hn::Abs(x))));
}

constexpr hn::ScalableTag<double> f64s;
constexpr hn::ScalableTag<uint64_t> u64s;
using Doubles = decltype(hn::Zero(f64s));

// Of a positive and finite x, to ten digits: 2^n * m, with the series of atanh for m near 1.
HWY_INLINE Doubles log2(Doubles x) {
  const Doubles one = hn::Set(f64s, 1), big = hn::Set(f64s, 0x1p52);
  const auto biased = hn::ShiftRight<52>(hn::BitCast(u64s, x * hn::Set(f64s, std::numbers::sqrt2)));
  const Doubles m =
      hn::BitCast(f64s, hn::BitCast(u64s, x) + hn::BitCast(u64s, one) - hn::ShiftLeft<52>(biased));
  const Doubles n = (hn::BitCast(f64s, biased) | big) - hn::Set(f64s, 0x1p52 + 1023);
  const Doubles s = (m - one) / (m + one), square = s * s;
  Doubles series = hn::Set(f64s, 2 * std::numbers::log2e / 11);
  TN_UNROLL
  for (int odd = 9; odd > 0; odd -= 2)
    series = hn::MulAdd(series, square, hn::Set(f64s, 2 * std::numbers::log2e / odd));
  return hn::MulAdd(series, s, n);
}

// To nine digits, within and a little beyond the range of floats.
HWY_INLINE Doubles exp2(Doubles x) {
  x = hn::Clamp(x, hn::Set(f64s, -200), hn::Set(f64s, 200));
  const Doubles rounder = hn::Set(f64s, 0x1.8p52), shifted = x + rounder;
  const Doubles r = (x - (shifted - rounder)) * hn::Set(f64s, std::numbers::ln2);
  double coefficient = 1.0 / 40320;
  Doubles series = hn::Set(f64s, coefficient);
  TN_UNROLL
  for (int degree = 8; degree > 0; --degree)
    series = hn::MulAdd(series, r, hn::Set(f64s, coefficient *= degree));
  return hn::BitCast(f64s,
                     hn::BitCast(u64s, series) + hn::ShiftLeft<52>(hn::BitCast(u64s, shifted)));
}

// In doubles, so that the result is exact wherever a float can hold it.
HWY_INLINE Floats pow(Floats base, Floats exponent) {
  const Mask square = exponent == splat(2.0F);
  if (hn::AllTrue(f32s, square)) return base * base;
  const Floats size = hn::IfThenElse(hn::Round(exponent) == exponent, hn::Abs(base), base);
  constexpr hn::Half<hn::ScalableTag<float>> half;
  const auto power = [&](auto a, auto b) TN_LAMBDA {
    return hn::DemoteTo(half, exp2(log2(hn::PromoteTo(f64s, a)) * hn::PromoteTo(f64s, b)));
  };
  const Floats result =
      hn::Combine(f32s, power(hn::UpperHalf(half, size), hn::UpperHalf(half, exponent)),
                  power(hn::LowerHalf(half, size), hn::LowerHalf(half, exponent)));
  const Floats sign_if_odd = as_floats(hn::ShiftLeft<31>(hn::ConvertTo(i32s, exponent)));
  const Mask ordinary = hn::Abs(exponent) < splat(0x1p23F);
  const Floats quick =
      hn::IfThenElse(size < splat(0.0F), hn::NaN(f32s), result | (base & sign_if_odd));
  return hn::IfThenElse(square, base * base,
                        where_valid(
                            hn::And(positive_and_finite(hn::Abs(base)), ordinary), quick,
                            [](float a, float b) { return std::pow(a, b); }, base, exponent));
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
