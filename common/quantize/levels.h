// Rounding to a format's levels and storing their codes, without branches, so that loops vectorise.
#pragma once

#include "common/blocks/block.h"

// Keeps a loop whole: a CPU's compiler then turns it into vectors, and a GPU's saves registers.
#ifdef __CUDACC_RTC__
#define TN_ROLLED _Pragma("unroll 1")
#define TN_ACROSS_LANES _Pragma("unroll")
#elif defined(__clang__)
#define TN_ROLLED _Pragma("nounroll")
#define TN_ACROSS_LANES TN_ROLLED
#else
#define TN_ROLLED _Pragma("GCC unroll 1")
#define TN_ACROSS_LANES TN_ROLLED
#endif

namespace tenon::blocks {

TN_INLINE float magnitude(float x) { return float_from_bits(bits_of(x) & 0x7fffffffU); }

// `x` if `condition`, else `y`. GCC makes a branch of ?: where an operand could trap.
TN_INLINE float either(bool condition, float x, float y) {
  const u32 mask = 0U - static_cast<u32>(condition);
  return float_from_bits((bits_of(x) & mask) | (bits_of(y) & ~mask));
}

// NaN gives `low`.
TN_INLINE float clamped(float x, float low, float high) {
  const float raised = either(x > low, x, low);
  return either(raised < high, raised, high);
}

// Adding this rounds a magnitude under 2^22 to the nearest whole number.
constexpr float whole = 0x1.8p23F;
TN_INLINE float rounded(float x) { return x + whole - whole; }

// The lowest level above `floor`, or `floor` if there is none.
template <class F>
TN_INLINE constexpr int level_after(int floor) {
  int next = floor;
  for (int code = 0; code < 1 << code_bits<F>; ++code) {
    if (level<F>(code) > floor && (next == floor || level<F>(code) < next)) next = level<F>(code);
  }
  return next;
}

// -128 is left out, since dot products that move signs about cannot negate it.
template <class F>
constexpr int lowest_level = level_after<F>(-128);
template <class F>
constexpr int highest_level = F::levels == Levels::table
                                  ? (F::table(7) > F::table(15) ? F::table(7) : F::table(15))
                                  : (F::levels == Levels::offset ? (1 << code_bits<F>)-1 - F::zero
                                                                 : 127);

// How far the table's nearest level lies above the level `from`.
template <class F, int from>
TN_INLINE int rise_to(float x) {
  constexpr int next = level_after<F>(from);
  if constexpr (next == from) {
    return 0;
  } else {
    return (-static_cast<int>(x > 0.5F * (from + next)) & (next - from)) + rise_to<F, next>(x);
  }
}

template <class F>
TN_INLINE float nearest_level(float x) {
  if constexpr (F::levels == Levels::table) {
    return static_cast<float>(lowest_level<F> + rise_to<F, lowest_level<F>>(x));
  } else {
    // Beside `whole`, floats are the whole numbers, and their bits compare as integers do.
    constexpr i32 zero = 0x4b400000;
    auto bits = static_cast<i32>(bits_of(x + whole));
    bits = bits > zero + lowest_level<F> ? bits : zero + lowest_level<F>;
    bits = bits < zero + highest_level<F> ? bits : zero + highest_level<F>;
    return float_from_bits(bits) - whole;
  }
}

template <class F, int code = 1>
TN_INLINE int code_of(int wanted) {
  if constexpr (F::levels != Levels::table) {
    return (wanted + F::zero) & 255;
  } else if constexpr (code == 16) {
    return 0;
  } else {
    constexpr int own = F::table(code);
    constexpr int bits = own == F::table(0) ? 0 : code;  // MXFP4 has zero twice
    return (-static_cast<int>(wanted == own) & bits) | code_of<F, code + 1>(wanted);
  }
}

// Stores the codes of the 16 elements from `first` on, which every format keeps in 16 neighbouring
// bytes, apart from high bits that are in the elements' order. Their bits must be zero beforehand.
template <class F>
TN_INLINE void write_codes(u8* bytes, int first, const u8* codes) {
  static_assert(F::low_at(15) == F::low_at(0) + 15 * 8);
  const int low_at = F::low_at(first);
  TN_ACROSS_LANES
  for (int i = 0; i < 16; ++i) {
    bytes[low_at / 8 + i] |= static_cast<u8>((codes[i] & ((1 << F::low_bits) - 1)) << (low_at & 7));
  }
  if constexpr (F::high_bits > 0) {
    const int high_at = F::high_at(first);
    if constexpr (F::high_at(1) == F::high_at(0) + 8) {
      TN_ACROSS_LANES
      for (int i = 0; i < 16; ++i)
        bytes[high_at / 8 + i] |= static_cast<u8>(codes[i] >> F::low_bits << (high_at & 7));
    } else {
      static_assert(F::high_at(1) == F::high_at(0) + 1);
      int bits = 0;
      TN_ACROSS_LANES
      for (int i = 0; i < 16; ++i) bits |= codes[i] >> F::low_bits << i;
      bytes[high_at / 8] = static_cast<u8>(bits);
      bytes[high_at / 8 + 1] = static_cast<u8>(bits >> 8);
    }
  }
}

}  // namespace tenon::blocks
