// Four bits; each 32 of 256 elements have a 6-bit scale and a 6-bit minimum.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q4_K : Format {
  // Groups 0 to 3 take the low six bits of `scales` and `mins`. Groups 4 to 7 take a nibble of
  // `rest` each, under the two bits that are left of those bytes.
  struct Header {
    u16 scale;
    u16 min_scale;
    u8 scales[4];
    u8 mins[4];
    u8 rest[4];
  };
  static constexpr int size = 256;
  static constexpr int codes_at = 16;
  static constexpr bool has_min = true;

  static TN_INLINE constexpr int low_at(int i) {
    return (i / 64 * 32 + i % 32) * 8 + i / 32 % 2 * 4;
  }
  static TN_INLINE constexpr int multiplier(const Header& header, int g) {
    const int own = header.scales[g & 3];
    return g < 4 ? own & 63 : (header.rest[g & 3] & 15) | own >> 6 << 4;
  }
  static TN_INLINE float min_factor(const Header& header) { return from_f16(header.min_scale); }
  static TN_INLINE constexpr int min_multiplier(const Header& header, int g) {
    const int own = header.mins[g & 3];
    return g < 4 ? own & 63 : header.rest[g & 3] >> 4 | own >> 6 << 4;
  }
};

}  // namespace tenon::blocks
