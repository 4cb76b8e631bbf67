// Scalar types and 16-bit floats for code that both the host compiler and NVRTC read. It includes
// nothing, since NVRTC has no standard headers.
#pragma once

#ifdef __CUDACC_RTC__
#define TN_INLINE __device__ __forceinline__
#else
#define TN_INLINE inline
#endif

namespace tenon {

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;

#ifdef __CUDACC_RTC__

TN_INLINE float float_from_bits(u32 bits) { return __uint_as_float(bits); }
TN_INLINE u32 bits_of(float x) { return __float_as_uint(x); }

TN_INLINE float from_f16(u16 half) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
}

TN_INLINE u16 to_f16(float x) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
}

#else

constexpr float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }
constexpr u32 bits_of(float x) { return __builtin_bit_cast(u32, x); }

constexpr float from_f16(u16 half) {
  const u32 sign = u32{half & 0x8000U} << 16;
  const u32 rest = half & 0x7fffU;
  if (rest >= 0x7c00) return float_from_bits(sign | 0x7f800000U | rest << 13);
  if (rest >= 0x400) return float_from_bits(sign | ((rest << 13) + (112U << 23)));
  return float_from_bits(sign | bits_of(static_cast<float>(rest) * 0x1p-24F));
}

constexpr u16 to_f16(float x) {
  const u32 sign = bits_of(x) >> 16 & 0x8000U;
  const u32 rest = bits_of(x) & 0x7fffffffU;
  if (rest > 0x7f800000) return static_cast<u16>(sign | 0x7e00U);
  if (rest >= 0x47800000) return static_cast<u16>(sign | 0x7c00U);
  // Adding 0.5 leaves a subnormal half's rounded bits at the bottom of the float.
  if (rest < 0x38800000) {
    return static_cast<u16>(sign | (bits_of(float_from_bits(rest) + 0.5F) - bits_of(0.5F)));
  }
  return static_cast<u16>(sign | (rest - (112U << 23) + 0xfffU + (rest >> 13 & 1U)) >> 13);
}

#endif

TN_INLINE float from_bf16(u16 half) { return float_from_bits(u32{half} << 16); }

TN_INLINE u16 to_bf16(float x) {
  const u32 bits = bits_of(x);
  if ((bits & 0x7fffffffU) > 0x7f800000) return static_cast<u16>(bits >> 16 | 0x40U);
  return static_cast<u16>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

}  // namespace tenon
