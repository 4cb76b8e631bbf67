// Six bits around zero; each 16 of 256 elements have a signed 8-bit scale.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q6_K : Format {
  struct Header {
    i8 groups[16];
    u16 scale;
  };
  static constexpr int size = 256;
  static constexpr int group = 16;
  static constexpr int codes_at = 0;
  static constexpr int high_bits = 2;
  static constexpr int zero = 32;

  static TN_INLINE constexpr int low_at(int i) {
    return (i / 128 * 64 + i % 64) * 8 + i / 64 % 2 * 4;
  }
  static TN_INLINE constexpr int high_at(int i) {
    return (128 + i / 128 * 32 + i % 32) * 8 + i / 32 % 4 * 2;
  }
  static TN_INLINE constexpr int multiplier(const Header& header, int g) {
    return header.groups[g];
  }
};

}  // namespace tenon::blocks
