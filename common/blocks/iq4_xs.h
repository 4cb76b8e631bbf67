// IQ4_NL's levels; each 32 of 256 elements have a signed 6-bit scale.
#pragma once

#include "common/blocks/iq4_nl.h"

namespace tenon::blocks {

struct IQ4_XS : IQ4_NL {
  struct Header {
    u16 scale;
    u16 groups_high;
    u8 groups_low[4];
  };
  static constexpr int size = 256;
  static constexpr int codes_at = 8;

  static TN_INLINE constexpr int multiplier(const Header& header, int g) {
    const int low = header.groups_low[g >> 1] >> (g & 1) * 4 & 15;
    return (low | (header.groups_high >> g * 2 & 3) << 4) - 32;
  }
};

}  // namespace tenon::blocks
