// Four-bit floats (E2M1), with one power of two for 32 elements.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct MXFP4 : Format {
  struct Header {
    u8 exponent;
  };
  static constexpr int codes_at = 1;
  static constexpr Levels levels = Levels::table;

  // Twice the floats' values, to make them whole: 0 1 2 3 4 6 8 12, then the same negated.
  static TN_INLINE constexpr int table(int code) {
    return table_entry(0x0c08060403020100, 0xf4f8fafcfdfeff00, code);
  }

  // 2^(exponent - 128), which is subnormal for the two lowest.
  static TN_INLINE float factor(const Header& header) {
    const u32 exponent = header.exponent;
    return float_from_bits(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
  }
};

}  // namespace tenon::blocks
