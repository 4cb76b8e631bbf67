// Finds the grid, value = scale * level - min, on which a group's weighted squared error is least.
//
// Sixteen grids are tried at once, one in each lane of a vector, so that the loop over a group's
// elements has no step across lanes.
#pragma once

#include "common/quantize/levels.h"

namespace tenon::blocks {

constexpr int lanes = 16;

struct Grid {
  float scale;
  float min;
};

struct Range {
  float low;
  float high;
  TN_INLINE float peak() const { return high > -low ? high : low; }
};

// Compares the floats as integers, since compilers may reorder only those.
template <int count>
TN_INLINE Range range_of(const float* values) {
  const auto ordered = [](u32 bits) {
    return bits ^ static_cast<u32>(static_cast<i32>(bits) >> 31) >> 1;
  };
  i32 low = 0x7fffffff;
  i32 high = -low - 1;
  TN_ROLLED
  for (int i = 0; i < count; ++i) {
    const auto key = static_cast<i32>(ordered(bits_of(values[i])));
    low = key < low ? key : low;
    high = key > high ? key : high;
  }
  return {float_from_bits(ordered(low)), float_from_bits(ordered(high))};
}

// The sum of term(i), in a fixed order that suits vectors.
template <int count, class Term>
TN_INLINE float sum_of(Term term) {
  float parts[8] = {};
  for (int first = 0; first < count; first += 8) {
    TN_ACROSS_LANES
    for (int i = 0; i < 8; ++i) parts[i] += term(first + i);
  }
  return ((parts[0] + parts[4]) + (parts[2] + parts[6])) +
         ((parts[1] + parts[5]) + (parts[3] + parts[7]));
}

TN_INLINE float inverse(float x) { return either(magnitude(x) > 1e-37F, 1 / x, 0); }

// Sixteen grids for one group of values x, with weights w.
template <class F>
class Trials {
 public:
  TN_INLINE Trials(const float* x, const float* w) : x_(x), w_(w) {
    TN_ROLLED
    for (int i = 0; i < F::group; ++i) wx_[i] = w[i] * x[i];
    sum_wxx_ = sum_of<F::group>([&](int i) { return wx_[i] * x[i]; });
    if constexpr (F::has_min) {
      sum_w_ = sum_of<F::group>([&](int i) { return w[i]; });
      sum_wx_ = sum_of<F::group>([&](int i) { return wx_[i]; });
    }
  }

  // Gives each element its nearest level l on `grid_of(lane)`, and keeps the sums that errors and
  // fits are made of.
  template <class GridOf>
  TN_INLINE void propose(GridOf grid_of) {
    float step[lanes];
    float shift[lanes];
    float wl[lanes];
    float wll[lanes];
    float wlx[lanes];
    TN_ACROSS_LANES
    for (int k = 0; k < lanes; ++k) {
      const Grid grid = grid_of(k);
      scale_[k] = grid.scale;
      min_[k] = grid.min;
      step[k] = inverse(scale_[k]);
      shift[k] = min_[k] * step[k];
      wl[k] = wll[k] = wlx[k] = 0;
    }
    TN_ROLLED
    for (int i = 0; i < F::group; ++i) {
      const float x = x_[i];
      const float w = w_[i];
      const float wx = wx_[i];
      TN_ACROSS_LANES
      for (int k = 0; k < lanes; ++k) {
        const float l = nearest_level<F>(F::has_min ? x * step[k] + shift[k] : x * step[k]);
        if constexpr (F::has_min) wl[k] += w * l;
        wll[k] += w * l * l;
        wlx[k] += wx * l;
      }
    }
    TN_ACROSS_LANES
    for (int k = 0; k < lanes; ++k) {
      sum_wl_[k] = wl[k];
      sum_wll_[k] = wll[k];
      sum_wlx_[k] = wlx[k];
    }
  }

  // Moves each grid to the best one for the levels that it gave: a line by least squares.
  TN_INLINE void fit() {
    TN_ACROSS_LANES
    for (int k = 0; k < lanes; ++k) {
      const float through_zero = either(sum_wll_[k] > 0, sum_wlx_[k] / sum_wll_[k], scale_[k]);
      if constexpr (F::has_min) {
        const float spread = sum_w_ * sum_wll_[k] - sum_wl_[k] * sum_wl_[k];
        const float slope = (sum_w_ * sum_wlx_[k] - sum_wl_[k] * sum_wx_) / spread;
        const float scale =
            either((spread > 1e-4F * sum_w_ * sum_wll_[k]) & (slope > 0), slope, scale_[k]);
        const float min = (scale * sum_wl_[k] - sum_wx_) / sum_w_;
        // The minimums of a block's groups share one sign.
        const bool is_possible = F::size == F::group || min >= 0;
        scale_[k] = either(is_possible, scale, magnitude(through_zero));
        min_[k] = either(is_possible, min, 0);
      } else {
        scale_[k] = through_zero;
      }
    }
  }

  TN_INLINE int best_lane() const {
    i32 best = 0x7fffffff;
    TN_ACROSS_LANES
    for (int k = 0; k < lanes; ++k) {
      float error = sum_wxx_ + scale_[k] * (scale_[k] * sum_wll_[k] - 2 * sum_wlx_[k]);
      if constexpr (F::has_min)
        error += min_[k] * (min_[k] * sum_w_ + 2 * (sum_wx_ - scale_[k] * sum_wl_[k]));
      const i32 key = static_cast<i32>(bits_of(magnitude(error)) / lanes * lanes) | k;
      best = key < best ? key : best;
    }
    return best & (lanes - 1);
  }

  TN_INLINE Grid best() const {
    const int lane = best_lane();
    return {scale_[lane], min_[lane]};
  }

 private:
  const float* x_;
  const float* w_;
  float wx_[F::group];
  float sum_w_ = 0;
  float sum_wx_ = 0;
  float sum_wxx_ = 0;
  float scale_[lanes];
  float min_[lanes];
  float sum_wl_[lanes];
  float sum_wll_[lanes];
  float sum_wlx_[lanes];
};

// The best grid if scale and minimum could be any numbers. The trials put the group's extremes a
// little inside or outside the extreme levels.
template <class F>
TN_INLINE Grid best_free_grid(const float* x, const float* w) {
  const Range range = range_of<F::group>(x);
  Trials<F> trials(x, w);
  if constexpr (F::has_min) {
    constexpr int inside = code_bits < F >> 4 ? 2 : 1;
    const float low = F::size == F::group || range.low < 0 ? range.low : 0;
    trials.propose([&](int k) {
      const float below = 0.5F * static_cast<float>((k & 3) - inside);
      const float above = 0.5F * static_cast<float>((k >> 2) - inside);
      const float scale = (range.high - low) / (highest_level<F> + below + above);
      return Grid{scale, -low - below * scale};
    });
  } else {
    const float peak = range.peak();
    trials.propose([&](int k) {
      if constexpr (F::levels == Levels::table) {
        const float end = either((k & 1) == 0, lowest_level<F>, highest_level<F>);
        return Grid{peak / (end * (1 + 0.06F * static_cast<float>((k >> 1) - 3))), 0};
      } else {
        constexpr float stride = code_bits < F >> 5 ? 0.5F : 1.0F / 3;
        constexpr int inside = 2 * code_bits<F>;
        return Grid{peak / (lowest_level<F> - stride * static_cast<float>(k - inside)), 0};
      }
    });
  }
  trials.fit();
  return trials.best();
}

}  // namespace tenon::blocks
