// Attention's running softmax, for all the rows of a block of keys at once: one row alone would
// wait for its maximum, then for its exponentials, then for their sum.
#pragma once

#include "plugins/cpu/kernels/math.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

inline void weigh_scores(FloatRows scores, int64_t keys, Softmaxes& softmaxes, Products sums) {
  const int64_t rows = scores.capacity, whole = keys / lanes * lanes;
  float shifts[Softmaxes::most_rows], factors[Softmaxes::most_rows];
  for (int64_t row = 0; row < rows; ++row) {
    float* values = scores.at(row, 0);
    if (whole < keys) {
      const auto present = hn::FirstN(f32s, keys - whole);
      store(hn::IfThenElse(present, load(values + whole), splat(-infinity)), values + whole);
    }
    // A NaN may be lost here, but not in the sum.
    Floats largest = splat(softmaxes.largest[row]);
    for (int64_t i = 0; i < keys; i += lanes) largest = hn::Max(largest, load(values + i));
    shifts[row] = hn::GetLane(hn::MaxOfLanes(f32s, largest));
  }
  for (int64_t row = 0; row < rows; row += lanes) {
    const Floats largest = load_first(shifts + row, rows - row);
    const Floats shift = hn::IfThenZeroElse(largest == splat(-infinity), largest);
    store(exp(load(softmaxes.largest + row) - shift), factors + row);
    store(largest, softmaxes.largest + row);
    store(shift, shifts + row);
  }
  for (int64_t row = 0; row < rows; ++row) {
    float* values = scores.at(row, 0);
    Floats total = splat(0.0F);
    for (int64_t i = 0; i < keys; i += lanes) {
      const Floats weights = exp(load(values + i) - splat(shifts[row]));
      store(weights, values + i);
      total += weights;
    }
    softmaxes.totals[row] =
        softmaxes.totals[row] * factors[row] + hn::GetLane(hn::SumOfLanes(f32s, total));
    float* row_sums = sums.data + row * sums.stride;
    for (int64_t i = 0; i < sums.stride; i += lanes)
      store(load(row_sums + i) * splat(factors[row]), row_sums + i);
  }
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
