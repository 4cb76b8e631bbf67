// Quantising, for every block format and for both the CPU and the GPU.
//
// Everything here is inline and written for a compiler to vectorise. A caller that is compiled for
// one of several instruction sets should be [[gnu::flatten]], so that all of it is built for that
// set.
#pragma once

#include "common/quantize/multipliers.h"
#include "common/quantize/search.h"

namespace tenon::blocks {

namespace encoding {

template <class F>
constexpr bool has_exponent = sizeof(typename F::Header) == 1;

// Saturates, and keeps a NaN.
TN_INLINE u16 to_finite_f16(float x) { return to_f16(x > 65504 ? 65504 : x < -65504 ? -65504 : x); }

// Rounds away from zero, so that the largest multiplier reaches even a coarse, subnormal factor's
// aim.
TN_INLINE u16 to_factor(float x) {
  const u16 half = to_finite_f16(x);
  return (half & 0x7c00) == 0 && magnitude(from_f16(half)) < magnitude(x) ? half + 1 : half;
}

// The power of two that is best, of the one that holds the largest value and its neighbours.
template <class F>
TN_INLINE void choose_exponent(typename F::Header& header, const float* x, const float* w,
                               float unit) {
  const int holding = static_cast<int>(bits_of(unit) >> 23) - 2;
  const auto header_of = [&](int k) {
    const int exponent = holding + 1 - (k & 3);
    return typename F::Header{static_cast<u8>(exponent < 0 ? 0 : exponent)};
  };
  Trials<F> trials(x, w);
  trials.propose([&](int k) { return Grid{F::factor(header_of(k)) / unit, 0}; });
  header = header_of(trials.best_lane());
}

// The block's factors follow from its groups' free grids. Each group then takes the best of the
// multipliers around those that its grid asks for.
template <class F>
TN_INLINE void choose_multipliers(typename F::Header& header, const float* x, const float* w,
                                  float unit) {
  using Limits = Multipliers<typename F::Header>;
  constexpr int groups = F::size / F::group;
  float scales[groups];
  float mins[groups];
  TN_ROLLED
  for (int g = 0; g < groups; ++g) {
    const Grid grid = best_free_grid<F>(x + g * F::group, w + g * F::group);
    scales[g] = grid.scale;
    mins[g] = grid.min;
  }
  header.scale = to_factor(range_of<groups>(scales).peak() /
                           (F::has_min ? Limits::highest : Limits::lowest) * unit);
  if constexpr (F::has_min)
    header.min_scale = to_factor(range_of<groups>(mins).high / Limits::highest * unit);
  const float factor = F::factor(header) / unit;
  const float min_factor = F::min_factor(header) / unit;

  TN_ROLLED
  for (int g = 0; g < groups; ++g) {
    constexpr int min_trials = F::has_min ? 4 : 1;
    constexpr int scale_trials = lanes / min_trials;
    const auto first_of = [](float wanted, int count) {
      return rounded(clamped(wanted - 0.5F * static_cast<float>(count - 1), Limits::lowest,
                             static_cast<float>(Limits::highest + 1 - count)));
    };
    const float first_scale = first_of(scales[g] * inverse(factor), scale_trials);
    const float first_min = F::has_min ? first_of(mins[g] * inverse(min_factor), min_trials) : 0;
    Trials<F> trials(x + g * F::group, w + g * F::group);
    trials.propose([&](int k) {
      const int scale = k / min_trials;
      return Grid{factor * (first_scale + static_cast<float>(scale)),
                  min_factor * (first_min + static_cast<float>(k % min_trials))};
    });
    const int best = trials.best_lane();
    Limits::set(header, g, static_cast<int>(first_scale) + best / min_trials,
                static_cast<int>(first_min) + best % min_trials);
  }
}

// `unit` is the largest magnitude. The search works in that unit, so that no square overflows.
template <class F>
TN_INLINE void search_header(typename F::Header& header, const float* values,
                             const float* importance, float unit) {
  float x[F::size];
  float w[F::size];
  const float per_unit = 1 / unit;
  TN_ROLLED
  for (int i = 0; i < F::size; ++i) x[i] = values[i] * per_unit;
  // Large values count somewhat more, since a plain fit shrinks them. That adds about 1% to the
  // error, and takes up to 15% off a language model's KL divergence.
  const float share = importance == nullptr ? 0.25F : 0.15F;
  const float emphasis = share * F::size / sum_of<F::size>([&](int i) { return x[i] * x[i]; });
  TN_ROLLED
  for (int i = 0; i < F::size; ++i) w[i] = 1 + emphasis * x[i] * x[i];
  if (importance != nullptr) {
    // No element counts for nothing, or a fit could put it anywhere.
    const float per_most = inverse(range_of<F::size>(importance).high);
    TN_ROLLED
    for (int i = 0; i < F::size; ++i) w[i] *= clamped(importance[i] * per_most, 1e-6F, 1);
  }

  if constexpr (has_exponent<F>) {
    choose_exponent<F>(header, x, w, unit);
  } else if constexpr (F::size > F::group) {
    choose_multipliers<F>(header, x, w, unit);
  } else {
    const Grid grid = best_free_grid<F>(x, w);
    header.scale = to_finite_f16(grid.scale * unit);
    if constexpr (F::has_min) header.bias = to_finite_f16(-grid.min * unit);
  }
}

template <class F>
TN_INLINE typename F::Header choose_header(const float* values, const float* importance) {
  typename F::Header header{};
  const Range range = range_of<F::size>(values);
  const float unit = magnitude(range.peak());
  if (!(range.high * 0 + range.low * 0 == 0)) {
    if constexpr (has_exponent<F>) {
      header.exponent = 255;
    } else {
      header.scale = 0x7e00;
    }
  } else if constexpr (F::levels == Levels::twos_complement) {
    header.scale = to_factor(unit / highest_level<F>);  // with 8 bits a search gains too little
  } else if (unit > 1e-37F) {
    search_header<F>(header, values, importance, unit);
  }
  return header;
}

}  // namespace encoding

// Quantises F::size values into block_bytes<F> bytes, at any alignment. `importance`, if not null,
// weighs each value's squared error. Values beyond the format's range saturate, and a block with
// a NaN or an infinity becomes NaNs, where its scale can say so.
template <class F>
TN_INLINE void encode_block(const float* values, const float* importance, u8* block) {
  const typename F::Header header = encoding::choose_header<F>(values, importance);
  u8 bytes[code_bytes<F>] = {};
  TN_ROLLED
  for (int first = 0; first < F::size; first += F::group) {
    const float step = inverse(group_scale<F>(header, first / F::group));
    const float min = group_min<F>(header, first / F::group);
    u8 codes[F::group];
    TN_ACROSS_LANES
    for (int i = 0; i < F::group; ++i) {
      codes[i] = static_cast<u8>(
          code_of<F>(static_cast<int>(nearest_level<F>((values[first + i] + min) * step))));
    }
    for (int i = 0; i < F::group; i += 16) write_codes<F>(bytes, first + i, codes + i);
  }
  TN_ROLLED
  for (int i = 0; i < code_bytes<F>; ++i) block[F::codes_at + i] = bytes[i];
  write_header<F>(block, header);
}

}  // namespace tenon::blocks
