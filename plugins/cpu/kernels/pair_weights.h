// From weights of any type to pairs of BF16: the two that are neighbours along the depth share a
// 32-bit word, and the words of a panel's columns lie side by side.
#pragma once

#include "plugins/cpu/kernels/unpack.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

constexpr int step_pairs = PairRows::step_length / 2;
static_assert(step_pairs == lanes && PairRows::step_length == unit_size);

using PairStep = int32_t[step_pairs][panel_width];

HWY_INLINE Floats truncated(Floats x) { return as_floats(as_ints(x) & splat(-0x10000)); }

HWY_INLINE Ints truncated_pair(Floats first, Floats second) {
  return shift_right_unsigned<16>(as_ints(first)) | as_ints(truncated(second));
}

// Each class below is the weights of one task. unpack() gives `parts` PairSteps, whose sum they
// are, for each step of at most a chunk of a panel; upcoming() tells where those weights lie.

template <class T>
class FloatPairs {
 public:
  // F16 has three bits more than BF16, which make a second part.
  static constexpr int parts = std::is_same_v<T, Half> ? 2 : 1;
  static constexpr int64_t step_bytes = sizeof(PairStep);

  explicit FloatPairs(const FloatMatrices& weights) : weights_(weights) {}

  Upcoming upcoming(int64_t column, Range depth) const {
    const auto start = reinterpret_cast<uintptr_t>(weights_.at<T>(column, depth.first));
    if (weights_.column_stride == 1) return {start, 2 * panel_width, 2 * weights_.depth_stride};
    return {start, 2 * depth.count, 2 * weights_.column_stride};
  }

  HWY_NOINLINE void unpack(int64_t column, Range depth, PairStep* to) const {
    for (int64_t k = depth.first; k < depth.end(); k += PairRows::step_length, to += parts) {
      for (int at = 0; at < panel_width; at += lanes) {
        Floats words[lanes];
        read(column + at, k, words);
        TN_UNROLL
        for (int pair = 0; pair < step_pairs; ++pair) {
          if constexpr (parts == 1) {
            hn::Store(as_ints(words[pair]), i32s, to[0][pair] + at);
          } else {
            split(as_ints(words[pair]), to[0][pair] + at, to[1][pair] + at);
          }
        }
      }
    }
  }

 private:
  // One step of `lanes` columns, with zeros beyond the depth.
  HWY_INLINE void read(int64_t column, int64_t k, Floats (&words)[lanes]) const {
    const u16* first = weights_.at<u16>(column, k);
    int64_t column_stride = weights_.column_stride;
    const int64_t depth_stride = weights_.depth_stride;
    const bool whole = column + lanes <= weights_.columns && k + 2 * step_pairs <= weights_.depth;
    if (whole && column_stride == 1) {
      TN_UNROLL
      for (int pair = 0; pair < step_pairs; ++pair, first += 2 * depth_stride)
        words[pair] =
            as_floats(load_widened(first) | hn::ShiftLeft<16>(load_widened(first + depth_stride)));
      return;
    }
    u16 gathered[lanes][2 * step_pairs];
    if (!whole || depth_stride != 1) {
      gather(column, k, gathered);
      first = gathered[0];
      column_stride = 2 * step_pairs;
    }
    TN_UNROLL
    for (int i = 0; i < lanes; ++i, first += column_stride)
      words[i] = hn::BitCast(f32s, hn::LoadU(hn::ScalableTag<u16>(), first));
    transpose(words);
  }

  HWY_NOINLINE void gather(int64_t column, int64_t k, u16 (&to)[lanes][2 * step_pairs]) const {
    std::memset(to, 0, sizeof to);
    for (int64_t i = 0; i < std::min<int64_t>(lanes, weights_.columns - column); ++i) {
      for (int64_t j = 0; j < std::min<int64_t>(2 * step_pairs, weights_.depth - k); ++j)
        to[i][j] = *weights_.at<u16>(column + i, k + j);
    }
  }

  static HWY_INLINE void split(Ints words, int32_t* high, int32_t* low) {
    const auto both = hn::BitCast(hn::ScalableTag<u16>(), words);
    const auto widen = [](auto some)
                           TN_LAMBDA { return hn::PromoteTo(f32s, hn::BitCast(f16s, some)); };
    const Floats a = widen(hn::LowerHalf(halves, both)), b = widen(hn::UpperHalf(halves, both));
    const auto rest = [](Floats x) TN_LAMBDA {
      return hn::IfThenZeroElse(hn::Abs(x) == splat(infinity), x - truncated(x));
    };
    const auto tops = [](Floats lower, Floats upper) TN_LAMBDA {
      constexpr hn::ScalableTag<u16> shorts;
      return hn::BitCast(
          i32s, hn::ConcatOdd(shorts, hn::BitCast(shorts, upper), hn::BitCast(shorts, lower)));
    };
    hn::Store(tops(a, b), i32s, high);
    hn::Store(tops(rest(a), rest(b)), i32s, low);
  }

  FloatMatrices weights_;
};

template <class F>
class QuantizedPairs {
 public:
  static constexpr int parts = 1;
  static constexpr int64_t step_bytes = Panels<F>::bytes(chunk_units) / chunk_units;

  // The weights' `data` is their first panel.
  explicit QuantizedPairs(const FloatMatrices& weights)
      : panels_(static_cast<const u8*>(weights.data)),
        panel_bytes_(Panels<F>::bytes(weights.depth / unit_size)) {}

  Upcoming upcoming(int64_t column, Range depth) const {
    return {reinterpret_cast<uintptr_t>(chunk(column, depth))};
  }

  HWY_NOINLINE void unpack(int64_t column, Range depth, PairStep* to) const {
    constexpr int groups = unit_size / F::group, quads = unit_quads / groups;
    // Truncating a number that is larger by half a last place, on average, rounds it.
    constexpr float rounding = 1 + 0x1.7p-9F;
    const int64_t units = depth.count / unit_size;
    Scales scales;
    unpack_scales<F>(chunk(column, depth), units, scales);
    const u8* codes = chunk(column, depth) + Panels<F>::codes_at(units);
    for (int64_t u = 0; u < units; ++u, codes += Panels<F>::unit_bytes) {
      for (int at = 0; at < panel_width; at += lanes) {
        for_each_constant<groups>([&](auto g) TN_LAMBDA {
          const Floats scale = load(scales.scales[u * groups + g] + at) * splat(rounding);
          const Floats offset = F::has_min
                                    ? load(scales.mins[u * groups + g] + at) * splat(rounding)
                                    : scale * splat(float{ByteLevels<F>::zero});
          for_each_constant<quads>([&](auto q) TN_LAMBDA {
            constexpr int quad = decltype(g)::value * quads + decltype(q)::value;
            const Ints bytes = unpack_quad<F, quad>(codes, at);
            const auto value = [&](int byte) TN_LAMBDA {
              return hn::MulSub(hn::ConvertTo(f32s, byte_of(bytes, byte)), scale, offset);
            };
            hn::Store(truncated_pair(value(0), value(1)), i32s, to[u][2 * quad] + at);
            hn::Store(truncated_pair(value(2), value(3)), i32s, to[u][2 * quad + 1] + at);
          });
        });
      }
    }
  }

 private:
  static HWY_INLINE Ints byte_of(Ints words, int byte) {
    alignas(16) static constexpr int32_t lowest[] = {-0x100, -0xfc, -0xf8, -0xf4};
    return hn::TableLookupBytesOr0(words, hn::LoadDup128(i32s, lowest) + splat(byte));
  }

  const u8* chunk(int64_t column, Range depth) const {
    return panels_ + column / panel_width * panel_bytes_ +
           Panels<F>::bytes(depth.first / unit_size);
  }

  const u8* panels_;
  int64_t panel_bytes_;
};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
