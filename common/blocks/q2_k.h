// Two bits; each 16 of 256 elements have a 4-bit scale and a 4-bit minimum.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q2_K : Format {
  struct Header {
    u8 groups[16];
    u16 scale;
    u16 min_scale;
  };
  static constexpr int size = 256;
  static constexpr int group = 16;
  static constexpr int codes_at = 16;
  static constexpr int low_bits = 2;
  static constexpr bool has_min = true;

  static TN_INLINE constexpr int low_at(int i) {
    return (i / 128 * 32 + i % 32) * 8 + i / 32 % 4 * 2;
  }
  static TN_INLINE constexpr int multiplier(const Header& header, int g) {
    return header.groups[g] & 15;
  }
  static TN_INLINE float min_factor(const Header& header) { return from_f16(header.min_scale); }
  static TN_INLINE constexpr int min_multiplier(const Header& header, int g) {
    return header.groups[g] >> 4;
  }
};

}  // namespace tenon::blocks
