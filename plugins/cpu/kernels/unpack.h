// From a chunk of a panel to what the dot products take: a byte for each weight, and float scales.
#pragma once

#include "plugins/cpu/kernels/byte_dot.h"
#include "plugins/cpu/weights/header_fields.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

// How a format's levels become bytes: byte = level + zero.
template <class F>
struct ByteLevels {
  static constexpr std::pair<int, int> range = [] {
    std::pair<int, int> found{0, 0};
    for (int code = 0; code < 1 << blocks::code_bits<F>; ++code) {
      found = {std::min(found.first, blocks::level<F>(code)),
               std::max(found.second, blocks::level<F>(code))};
    }
    return found;
  }();
  static constexpr bool wide = range.second - range.first > 127;
  static constexpr int zero = wide && !takes_unsigned_weights ? 0 : -range.first;

  // For ByteDot, in as few classes as the target tells apart.
  static constexpr int largest =
      wide || TENON_BYTE_DOT ? 255 : std::bit_ceil(unsigned{range.second - range.first + 1}) - 1;

  static_assert(!F::has_min || zero == 0, "a ByteUnit corrects for a zero or for a minimum");
};

// The bytes of one quad, for the rows of the panel from `row` on.
template <class F, int quad>
HWY_INLINE Ints unpack_quad(const u8* unit, int row) {
  const auto line = [&](int index) TN_LAMBDA {
    return hn::LoadU(i32s, reinterpret_cast<const int32_t*>(unit + index * word_line_bytes) + row);
  };
  constexpr QuadPlace low = Panels<F>::low(quad);
  Ints codes = line(low.line);
  if constexpr (low.shift > 0) codes = hn::ShiftRight<low.shift>(codes);
  if constexpr (F::low_bits < 8) codes &= splat(int32_t{low.mask});
  if constexpr (F::high_bits > 0) {
    constexpr QuadPlace high = Panels<F>::high(quad);
    Ints bits = line(high.line);
    if constexpr (high.shift < F::low_bits) bits = hn::ShiftLeft<F::low_bits - high.shift>(bits);
    if constexpr (high.shift > F::low_bits) bits = hn::ShiftRight<high.shift - F::low_bits>(bits);
    codes = hn::OrAnd(codes, bits, splat(int32_t{high.mask << F::low_bits}));
  }
  if constexpr (F::levels == blocks::Levels::table) {
    alignas(16) static constexpr std::array<u8, 16> table = [] {
      std::array<u8, 16> bytes{};
      for (int code = 0; code < 16; ++code)
        bytes[code] = static_cast<u8>(F::table(code) + ByteLevels<F>::zero);
      return bytes;
    }();
    return hn::TableLookupBytes(hn::LoadDup128(hn::ScalableTag<u8>(), table.data()), codes);
  }
  if constexpr (F::levels == blocks::Levels::twos_complement && ByteLevels<F>::zero != 0) {
    return codes ^ splat(static_cast<int32_t>(0x80808080));
  }
  return codes;
}

// For each group of a chunk, and each row of the panel.
struct Scales {
  HWY_ALIGN float scales[2 * chunk_units][panel_width];
  HWY_ALIGN float mins[2 * chunk_units][panel_width];
};

// `factor` times a field of the headers, whose first words are at `words`.
template <const Field& field, class Word>
HWY_INLINE Floats times_field(Floats factor, const Word* words) {
  if constexpr (field.run_count == 0) return factor * splat(float{field.base});
  Ints value = splat(field.base);
  for_each_constant<field.run_count>([&](auto i) TN_LAMBDA {
    constexpr Field::Run run = field.runs[i];
    Ints bits = load_widened(words + run.word * panel_width);
    if constexpr (run.negative_top) {
      bits = hn::ShiftRight<32 - run.width>(hn::ShiftLeft<32 - run.width - run.from>(bits));
      if constexpr (run.to > 0) bits = hn::ShiftLeft<run.to>(bits);
    } else {
      if constexpr (run.from > run.to) bits = hn::ShiftRight<run.from - run.to>(bits);
      if constexpr (run.from < run.to) bits = hn::ShiftLeft<run.to - run.from>(bits);
      bits &= splat(((1 << run.width) - 1) << run.to);
    }
    value += bits;
  });
  return factor * hn::ConvertTo(f32s, value);
}

template <class F>
HWY_NOINLINE void unpack_scales(const u8* HWY_RESTRICT headers, int64_t units,
                                Scales& HWY_RESTRICT to) {
  using P = Panels<F>;
  constexpr int groups = F::size / F::group;
  for (int64_t block = 0; block < units / P::block_units; ++block, headers += P::header_bytes) {
    HWY_ALIGN float factors[panel_width], min_factors[panel_width];
    for (int row = 0; row < panel_width; ++row) {
      if constexpr (!has_plain_factor<F>) factors[row] = F::factor(P::read_header(headers, row));
      if constexpr (F::has_min) min_factors[row] = F::min_factor(P::read_header(headers, row));
    }
    for (int row = 0; row < panel_width; row += lanes) {
      const auto* words = reinterpret_cast<const typename P::HeaderWord*>(headers) + row;
      Floats factor;
      if constexpr (has_plain_factor<F>) {
        factor = load(reinterpret_cast<const Half*>(words + offsetof(typename F::Header, scale) /
                                                                2 * panel_width));
      } else {
        factor = load(factors + row);
      }
      for_each_constant<groups>([&](auto g) TN_LAMBDA {
        store(times_field<multiplier_field<F, g>>(factor, words),
              to.scales[block * groups + g] + row);
        if constexpr (F::has_min) {
          store(times_field<min_multiplier_field<F, g>>(load(min_factors + row), words),
                to.mins[block * groups + g] + row);
        }
      });
    }
  }
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
