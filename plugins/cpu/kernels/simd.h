// What the kernels share, on top of Highway. Only files that are compiled for each target include
// it.
#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "common/types.h"
#include "plugins/cpu/kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> f32s;
constexpr hn::ScalableTag<int32_t> i32s;
constexpr hn::ScalableTag<uint32_t> u32s;
constexpr hn::Rebind<uint16_t, decltype(f32s)> halves;
using Floats = decltype(hn::Zero(f32s));
using Ints = decltype(hn::Zero(i32s));

constexpr int lanes = HWY_MAX_BYTES / 4;
constexpr int vector_registers = HWY_ARCH_X86 && lanes < 16 ? 16 : 32;
constexpr float infinity = std::numeric_limits<float>::infinity();

// The elements of 16-bit tensors.
enum class Half : u16 {};
enum class Brain : u16 {};

#define TN_UNROLL _Pragma("GCC unroll 32")
#define TN_LAMBDA __attribute__((always_inline))

// Calls `body` with std::integral_constant<int, 0> and so on.
template <int count, class Body>
HWY_INLINE void for_each_constant(Body body) {
  [&]<int... i>(std::integer_sequence<int, i...>) TN_LAMBDA {
    (body(std::integral_constant<int, i>()), ...);
  }
  (std::make_integer_sequence<int, count>());
}

// Calls `body` with `value`, from 1 to `largest`, as a std::integral_constant.
template <int largest, class Body>
HWY_INLINE void with_constant(int64_t value, Body body) {
  for_each_constant<largest>([&](auto i) TN_LAMBDA {
    if (value == i + 1) body(std::integral_constant<int, i + 1>());
  });
}

HWY_INLINE Floats splat(float value) { return hn::Set(f32s, value); }
HWY_INLINE Ints splat(int32_t value) { return hn::Set(i32s, value); }
HWY_INLINE Ints as_ints(Floats x) { return hn::BitCast(i32s, x); }
HWY_INLINE Floats as_floats(Ints x) { return hn::BitCast(f32s, x); }

template <int bits>
HWY_INLINE Ints shift_right_unsigned(Ints x) {
  return hn::BitCast(i32s, hn::ShiftRight<bits>(hn::BitCast(u32s, x)));
}

template <class Word>
HWY_INLINE Ints load_widened(const Word* from) {
  return hn::PromoteTo(i32s, hn::LoadU(hn::Rebind<Word, decltype(i32s)>(), from));
}

using Halves = decltype(hn::Zero(halves));

HWY_INLINE Floats widened(Halves x, Brain) {
  return as_floats(hn::ShiftLeft<16>(hn::PromoteTo(i32s, x)));
}

HWY_INLINE Halves narrowed(Floats x, Brain) {
  const Ints bits = as_ints(x);
  const Ints rounded = bits + splat(0x7fff) + (shift_right_unsigned<16>(bits) & splat(1));
  const Ints kept =
      hn::IfThenElse(hn::RebindMask(i32s, hn::IsNaN(x)), bits | splat(0x400000), rounded);
  return hn::DemoteTo(halves, shift_right_unsigned<16>(kept));
}

#if HWY_TARGET == HWY_SSE4

// Highway's emulation truncates, and knows neither infinity nor NaN.
HWY_INLINE Floats widened(Halves x, Half) {
  const Ints half = hn::PromoteTo(i32s, x);
  const Ints rest = half & splat(0x7fff);
  const Ints subnormal = as_ints(hn::ConvertTo(f32s, rest) * splat(0x1p-24F));
  const Ints bias = hn::IfThenElse(rest > splat(0x7bff), splat(224 << 23), splat(112 << 23));
  const Ints size = hn::IfThenElse(rest < splat(0x400), subnormal, hn::ShiftLeft<13>(rest) + bias);
  return as_floats(size | hn::ShiftLeft<16>(half ^ rest));
}

inline HWY_NOINLINE Halves narrowed(Floats x, Half) {
  float values[lanes];
  u16 narrow[lanes];
  hn::StoreU(x, f32s, values);
  for (int i = 0; i < lanes; ++i) narrow[i] = to_f16(values[i]);
  return hn::LoadU(halves, narrow);
}

#else

constexpr hn::Rebind<hwy::float16_t, decltype(f32s)> f16s;

HWY_INLINE Floats widened(Halves x, Half) { return hn::PromoteTo(f32s, hn::BitCast(f16s, x)); }
HWY_INLINE Halves narrowed(Floats x, Half) { return hn::BitCast(halves, hn::DemoteTo(f16s, x)); }

#endif

// The bits of a vector as a tensor of T holds them, and back.
template <class T>
constexpr hn::Rebind<hwy::UnsignedFromSize<sizeof(T)>, decltype(f32s)> words_of;
template <class T>
using Word = hwy::UnsignedFromSize<sizeof(T)>;

HWY_INLINE Floats widened(decltype(hn::Zero(u32s)) x, float) { return hn::BitCast(f32s, x); }
HWY_INLINE auto narrowed(Floats x, float) { return hn::BitCast(u32s, x); }

template <class T>
HWY_INLINE Floats rounded_to(Floats x) {
  return widened(narrowed(x, T{}), T{});
}

HWY_INLINE Floats load(const float* from) { return hn::LoadU(f32s, from); }
HWY_INLINE void store(Floats x, float* to) { hn::StoreU(x, f32s, to); }

template <class T>
HWY_INLINE Floats load(const T* from) {
  return widened(hn::LoadU(halves, reinterpret_cast<const u16*>(from)), T{});
}

template <class T>
HWY_INLINE void store(Floats x, T* to) {
  hn::StoreU(narrowed(x, T{}), halves, reinterpret_cast<u16*>(to));
}

// Past the cache, to an aligned address. No such store is narrower than 16 bytes.
template <class T>
HWY_INLINE void stream(Floats x, T* to) {
  if constexpr (lanes * sizeof(T) < 16) return store(x, to);
  hn::Stream(narrowed(x, T{}), words_of<T>, reinterpret_cast<Word<T>*>(to));
}

// Copies at most as many elements as a vector has, without touching any others.
template <class T>
HWY_INLINE void copy_few(const T* from, T* to, int64_t count) {
  TN_UNROLL
  for (int i = 0; i < lanes; ++i) {
    if (i < count) to[i] = from[i];
  }
}

// The first `count` lanes, from none to all. The rest are zeros.
template <class T>
HWY_INLINE Floats load_some(const T* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (count == lanes) return load(from);
  if (count == 0) return hn::Zero(f32s);
  T padded[lanes] = {};
  copy_few(from, padded, count);
  return load(padded);
#else
  const auto* words = reinterpret_cast<const Word<T>*>(from);
  return widened(hn::MaskedLoad(hn::FirstN(words_of<T>, count), words_of<T>, words), T{});
#endif
}

template <class T>
HWY_INLINE void store_some(Floats x, T* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (count == lanes) return store(x, to);
  T padded[lanes];
  store(x, padded);
  copy_few(padded, to, count);
#else
  hn::BlendedStore(narrowed(x, T{}), hn::FirstN(words_of<T>, count), words_of<T>,
                   reinterpret_cast<Word<T>*>(to));
#endif
}

// Likewise, where `count` may be more than there are lanes, or less than none.
template <class T>
HWY_INLINE Floats load_first(const T* from, int64_t count) {
  return count >= lanes ? load(from) : load_some(from, std::max<int64_t>(count, 0));
}

template <class T>
HWY_INLINE void store_first(Floats x, T* to, int64_t count) {
  count >= lanes ? store(x, to) : store_some(x, to, count);
}

// These pass NaN on. On x86, Max() and Min() give their second operand if either is NaN.
HWY_INLINE Floats maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(a), a,
                        HWY_ARCH_X86 ? hn::Max(a, b) : hn::IfThenElse(a > b, a, b));
}
HWY_INLINE Floats minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(a), a,
                        HWY_ARCH_X86 ? hn::Min(a, b) : hn::IfThenElse(a < b, a, b));
}

HWY_INLINE void transpose(Floats (&square)[lanes]) {
  TN_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    Floats next[lanes];
    TN_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(f32s, square[2 * i + 1], square[2 * i]);
      next[i + lanes / 2] = hn::ConcatOdd(f32s, square[2 * i + 1], square[2 * i]);
    }
    TN_UNROLL
    for (int i = 0; i < lanes; ++i) square[i] = next[i];
  }
}

// Calls `visit` with an element of a float type.
template <class Visit>
auto visit_float(tn_type type, Visit visit) {
  return type == TN_F32 ? visit(float{}) : type == TN_F16 ? visit(Half{}) : visit(Brain{});
}

template <class Visit>
HWY_INLINE void visit_elements(const Place& place, Visit visit) {
  if (place.form == Place::halves) return visit(static_cast<const Half*>(place.data));
  if (place.form == Place::brains) return visit(static_cast<const Brain*>(place.data));
  visit(static_cast<const float*>(place.data));
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
