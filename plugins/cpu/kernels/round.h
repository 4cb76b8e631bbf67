// Rounding activations to bytes.
#pragma once

#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

constexpr int unit_vectors = unit_size / lanes;

// A unit is refined if its scale is this many times the geometric mean of its neighbours' and its
// own.
constexpr float refining_ratio = 8;

// Compared as integers, so that a NaN wins and reaches the products through the scale.
HWY_INLINE float largest_in_unit(const float* values) {
  Ints sizes = splat(0);
  for (int v = 0; v < unit_vectors; ++v)
    sizes = hn::Max(sizes, as_ints(hn::Abs(load(values + v * lanes))));
  return hn::GetLane(as_floats(hn::MaxOfLanes(i32s, sizes)));
}

HWY_INLINE void round_unit(const float* values, float largest, Rounding rounding, ByteUnit& unit) {
  constexpr hn::Rebind<int8_t, decltype(i32s)> bytes;
  const Floats inverse = splat(largest > 0x1p-120F ? 127 / largest : 0);
  const float scale = largest * (1.0F / 127);
  Ints sums[2] = {splat(0), splat(0)};
  TN_UNROLL
  for (int v = 0; v < unit_vectors; ++v) {
    const Ints levels = hn::NearestInt(load(values + v * lanes) * inverse);
    hn::StoreU(hn::DemoteTo(bytes, levels), bytes, unit.levels + v * lanes);
    sums[2 * v / unit_vectors] += levels;
  }
  const auto correction = [&](Ints levels) TN_LAMBDA {
    const int32_t sum = hn::GetLane(hn::SumOfLanes(i32s, levels));
    if (rounding.has_min) return ByteUnit::Correction{.value_sum = static_cast<float>(sum) * scale};
    return ByteUnit::Correction{.bias = static_cast<int32_t>(int64_t{sum} * -rounding.zero)};
  };
  unit.scale = scale;
  unit.corrections[0] = correction(rounding.group == unit_size ? sums[0] + sums[1] : sums[0]);
  if (rounding.group < unit_size) unit.corrections[1] = correction(sums[1]);
}

inline void round_to_bytes(const float* values, Range units, Rounding rounding, ByteRows rounded) {
  // A float's bits are nearly its logarithm.
  float largest[chunk_units];
  int64_t bits = 0, counted = 0;
  for (int64_t i = 0; i < units.count; ++i) {
    largest[i] = largest_in_unit(values + i * unit_size);
    bits += bits_of(largest[i]);
    counted += largest[i] != 0;
  }
  const float ordinary = refining_ratio * float_from_bits(bits / std::max<int64_t>(counted, 1));

  u32 refined = units.first == 0 ? 0 : rounded.data->refined;
  for (int64_t i = 0; i < units.count; ++i, values += unit_size) {
    ByteUnit& unit = rounded.data->units[units.first + i];
    ByteUnit& remainder = rounded.remainders()->units[units.first + i];
    round_unit(values, largest[i], rounding, unit);

    if (largest[i] > ordinary) {
      float left[unit_size];
      for (int j = 0; j < unit_size; ++j) left[j] = values[j] - unit.scale * unit.levels[j];
      round_unit(left, largest_in_unit(left), rounding, remainder);
      refined |= 1U << (units.first + i);
    } else {
      remainder.scale = 0;
      remainder.corrections[0] = remainder.corrections[1] = {};
    }
  }
  rounded.data->refined = refined;
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
