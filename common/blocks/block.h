// What every quantised format has in common. Host code and GPU code both include these headers.
//
// A block holds `size` elements. Element i has a code of `low_bits + high_bits`
// bits, and shares its scale with the others of group g = i / `group`:
//
//   value = factor * multiplier(g) * level(code) - min_factor * min_multiplier(g)
//
// The codes fill one stretch of the block, from byte `codes_at`. The bytes around it, put together,
// are the format's Header. low_at(i) and high_at(i) are bit positions within the codes. Kernels and
// repacking are written against this description, so a format needs no code beyond its own file.
#pragma once

#include "common/scalar.h"

namespace tenon::blocks {

enum class Levels {
  offset,           // level = code - zero
  twos_complement,  // the code is a signed byte
  table             // level = table(code)
};

// The defaults, which a format overrides by hiding them.
struct Format {
  static constexpr int size = 32;
  static constexpr int group = 32;
  static constexpr int low_bits = 4;
  static constexpr int high_bits = 0;
  static constexpr int zero = 0;
  static constexpr bool has_min = false;
  static constexpr Levels levels = Levels::offset;

  // Each 32 elements take 16 bytes: first their low nibbles, then their high ones.
  static TN_INLINE constexpr int low_at(int i) {
    return (i / 32 * 16 + i % 16) * 8 + i / 16 % 2 * 4;
  }
  static TN_INLINE constexpr int high_at(int /*i*/) { return 0; }
  static TN_INLINE constexpr int table(int /*code*/) { return 0; }

  template <class Header>
  static TN_INLINE float factor(const Header& header) {
    return from_f16(header.scale);
  }
  template <class Header>
  static TN_INLINE constexpr int multiplier(const Header& /*header*/, int /*g*/) {
    return 1;
  }
  template <class Header>
  static TN_INLINE float min_factor(const Header& /*header*/) {
    return 0;
  }
  template <class Header>
  static TN_INLINE constexpr int min_multiplier(const Header& /*header*/, int /*g*/) {
    return 1;
  }
};

// Entry `code` of a table of sixteen signed bytes, the first in the lowest byte of `low`.
TN_INLINE constexpr int table_entry(u64 low, u64 high, int code) {
  return static_cast<i8>((code < 8 ? low : high) >> (code % 8 * 8));
}

template <class F>
constexpr int code_bits = F::low_bits + F::high_bits;
template <class F>
constexpr int code_bytes = F::size* code_bits<F> / 8;
template <class F>
constexpr int block_bytes = code_bytes<F> + static_cast<int>(sizeof(typename F::Header));

// Where byte i of the header lies in the block.
template <class F>
TN_INLINE constexpr int header_at(int i) {
  return i < F::codes_at ? i : i + code_bytes<F>;
}

template <class F>
TN_INLINE typename F::Header read_header(const u8* block) {
  typename F::Header header;
  auto* bytes = reinterpret_cast<u8*>(&header);
  for (int i = 0; i < static_cast<int>(sizeof header); ++i) bytes[i] = block[header_at<F>(i)];
  return header;
}

template <class F>
TN_INLINE void write_header(u8* block, const typename F::Header& header) {
  const auto* bytes = reinterpret_cast<const u8*>(&header);
  for (int i = 0; i < static_cast<int>(sizeof header); ++i) block[header_at<F>(i)] = bytes[i];
}

template <class F>
TN_INLINE int read_code(const u8* block, int i) {
  const u8* codes = block + F::codes_at;
  const int low = codes[F::low_at(i) / 8] >> F::low_at(i) % 8 & ((1 << F::low_bits) - 1);
  if constexpr (F::high_bits == 0) return low;
  const int high = codes[F::high_at(i) / 8] >> F::high_at(i) % 8 & ((1 << F::high_bits) - 1);
  return low | high << F::low_bits;
}

// The code's bits in the block must be zero beforehand.
template <class F>
TN_INLINE void write_code(u8* block, int i, int code) {
  u8* codes = block + F::codes_at;
  codes[F::low_at(i) / 8] |= static_cast<u8>((code & ((1 << F::low_bits) - 1)) << F::low_at(i) % 8);
  if constexpr (F::high_bits > 0) {
    codes[F::high_at(i) / 8] |= static_cast<u8>(code >> F::low_bits << F::high_at(i) % 8);
  }
}

template <class F>
TN_INLINE constexpr int level(int code) {
  if constexpr (F::levels == Levels::table) return F::table(code);
  if constexpr (F::levels == Levels::twos_complement) return static_cast<i8>(code);
  return code - F::zero;
}

template <class F>
TN_INLINE float group_scale(const typename F::Header& header, int g) {
  return F::factor(header) * static_cast<float>(F::multiplier(header, g));
}

template <class F>
TN_INLINE float group_min(const typename F::Header& header, int g) {
  return F::min_factor(header) * static_cast<float>(F::min_multiplier(header, g));
}

template <class F>
TN_INLINE float value_of(const typename F::Header& header, int i, int code) {
  const float scaled = group_scale<F>(header, i / F::group) * static_cast<float>(level<F>(code));
  if constexpr (F::has_min) return scaled - group_min<F>(header, i / F::group);
  return scaled;
}

}  // namespace tenon::blocks
