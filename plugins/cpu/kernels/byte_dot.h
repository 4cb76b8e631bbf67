// Dot products of the four bytes in each 32-bit lane, which Highway 1.0.3 lacks.
#pragma once

#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

// Activations are signed, from -127 to 127. Weights from 0 to 127 suit every target. Larger ones
// are unsigned if this holds, and signed otherwise.
constexpr bool takes_unsigned_weights = HWY_ARCH_X86 && TENON_BYTE_DOT;

// A sum of products with weights from 0 to `largest`, or of any byte if that is 255.
template <int largest>
class ByteDot {
 public:
  // An implicit one would not be compiled for the target, and could not make a vector on ARM.
  HWY_INLINE ByteDot() {}

  HWY_INLINE void start(int32_t value) { total_ = splat(value); }

#if HWY_ARCH_X86 && !TENON_BYTE_DOT

  // `step` counts from 0 to steps - 1, and is known at compile time once the loop is unrolled.
  HWY_INLINE void add(Ints weights, Ints activations, int step, int steps) {
    // Pairs of products add up in 16 bits for as long as they surely fit.
    constexpr int run = std::max(32767 / (2 * 127 * largest), 1);
    if constexpr (largest == 255) {
      activations = with_sign_of(activations, weights);
      weights = hn::BitCast(i32s, hn::Abs(hn::BitCast(i8s, weights)));
    }
    const Shorts pairs = multiply_pairs(weights, activations);
    partial_ = step % run == 0 ? pairs : partial_ + pairs;
    asm("" : "+v"(partial_.raw));  // GCC would reorder the sum, and run out of registers
    if (step % run == run - 1 || step == steps - 1) {
      Ints unused = total_;
      total_ = hn::ReorderWidenMulAccumulate(i32s, partial_, hn::Set(i16s, 1), total_, unused);
    }
  }

#else

  // The assembly spares the file from being compiled for a newer CPU as a whole.
  HWY_INLINE void add(Ints weights, Ints activations, int /*step*/, int /*steps*/) {
    auto total = total_.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights.raw), "v"(activations.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(weights.raw), "x"(activations.raw));
#elif TENON_BYTE_DOT
    asm(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b"
        : "+w"(total)
        : "w"(weights.raw), "w"(activations.raw));
#else
    const int8x16_t w = vreinterpretq_s8_s32(weights.raw);
    const int8x16_t x = vreinterpretq_s8_s32(activations.raw);
    total = vpadalq_s16(total,
                        vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)));
#endif
    total_ = Ints{total};
  }

#endif

  HWY_INLINE Floats total() const { return hn::ConvertTo(f32s, total_); }

 private:
  Ints total_;

#if HWY_ARCH_X86 && !TENON_BYTE_DOT
  static constexpr hn::ScalableTag<int8_t> i8s{};
  static constexpr hn::ScalableTag<int16_t> i16s{};
  using Shorts = decltype(hn::Zero(i16s));

#if HWY_TARGET == HWY_AVX3
  static HWY_INLINE Shorts multiply_pairs(Ints a, Ints b) {
    return {_mm512_maddubs_epi16(a.raw, b.raw)};
  }
  static HWY_INLINE Ints with_sign_of(Ints x, Ints sign) {
    return {
        _mm512_mask_sub_epi8(x.raw, _mm512_movepi8_mask(sign.raw), _mm512_setzero_si512(), x.raw)};
  }
#elif HWY_TARGET == HWY_AVX2
  static HWY_INLINE Shorts multiply_pairs(Ints a, Ints b) {
    return {_mm256_maddubs_epi16(a.raw, b.raw)};
  }
  static HWY_INLINE Ints with_sign_of(Ints x, Ints sign) {
    return {_mm256_sign_epi8(x.raw, sign.raw)};
  }
#else
  static HWY_INLINE Shorts multiply_pairs(Ints a, Ints b) {
    return {_mm_maddubs_epi16(a.raw, b.raw)};
  }
  static HWY_INLINE Ints with_sign_of(Ints x, Ints sign) {
    return {_mm_sign_epi8(x.raw, sign.raw)};
  }
#endif

  Shorts partial_;
#endif
};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
