// Three bits around zero; each 16 of 256 elements have a signed 6-bit scale.
#pragma once

#include "common/blocks/q2_k.h"

namespace tenon::blocks {

struct Q3_K : Format {
  struct Header {
    u8 groups_low[8];
    u8 groups_high[4];
    u16 scale;
  };
  static constexpr int size = 256;
  static constexpr int group = 16;
  static constexpr int codes_at = 0;
  static constexpr int low_bits = 2;
  static constexpr int high_bits = 1;
  static constexpr int zero = 4;

  static TN_INLINE constexpr int low_at(int i) { return 256 + Q2_K::low_at(i); }
  static TN_INLINE constexpr int high_at(int i) { return i % 32 * 8 + i / 32; }
  static TN_INLINE constexpr int multiplier(const Header& header, int g) {
    const int low = header.groups_low[g & 7] >> (g >> 3) * 4 & 15;
    const int high = header.groups_high[g & 3] >> (g >> 2) * 2 & 3;
    return (low | high << 4) - 32;
  }
};

}  // namespace tenon::blocks
