#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

// The power of two that a row is divided by before it is rounded to Type. Only F16 needs one.
template <class Type>
struct RowScale {
  template <class Members, class Row>
  static TN_INLINE RowScale of(Row& /*row*/) {
    return {};
  }
  TN_INLINE float value() const { return 1; }
  TN_INLINE float inverse() const { return 1; }
};

template <>
struct RowScale<F16> {
  u32 exponent;

  // After the row's reduce(). Every thread of the block calls this.
  template <class Members, class Row>
  static TN_INLINE RowScale of(Row& row) {
    float top = 0;
    row.values(row.end, [&](auto, const float(&values)[8]) {
      TN_UNROLL
      for (int i = 0; i < 8; ++i) top = fmaxf(top, fabsf(values[i]));
    });
    return {max(bits_of(Members::template combine<op::Maximum>(top)) >> 23, 15u) - 14};
  }
  TN_INLINE float value() const { return float_from_bits(exponent << 23); }
  TN_INLINE float inverse() const { return float_from_bits((254 - exponent) << 23); }
};

}  // namespace tenon::cuda
