// The inverse of each format's multiplier() and min_multiplier(): their ranges, and where they go.
// Formats with one group a block have none.
#pragma once

#include "common/blocks/all.h"

namespace tenon::blocks {

// set() is given a header that started as zeros. Multipliers of minimums run from 0 to `highest`.
template <class Header>
struct Multipliers;

template <>
struct Multipliers<Q2_K::Header> {
  static constexpr int lowest = 0;
  static constexpr int highest = 15;
  static TN_INLINE void set(Q2_K::Header& header, int g, int scale, int min) {
    header.groups[g] = static_cast<u8>(scale | min << 4);
  }
};

template <>
struct Multipliers<Q3_K::Header> {
  static constexpr int lowest = -32;
  static constexpr int highest = 31;
  static TN_INLINE void set(Q3_K::Header& header, int g, int scale, int /*min*/) {
    header.groups_low[g & 7] |= static_cast<u8>(((scale + 32) & 15) << (g >> 3) * 4);
    header.groups_high[g & 3] |= static_cast<u8>((scale + 32) >> 4 << (g >> 2) * 2);
  }
};

template <>
struct Multipliers<Q4_K::Header> {
  static constexpr int lowest = 0;
  static constexpr int highest = 63;
  static TN_INLINE void set(Q4_K::Header& header, int g, int scale, int min) {
    header.scales[g & 3] |= static_cast<u8>(g < 4 ? scale : scale >> 4 << 6);
    header.mins[g & 3] |= static_cast<u8>(g < 4 ? min : min >> 4 << 6);
    if (g >= 4) header.rest[g & 3] = static_cast<u8>((scale & 15) | min << 4);
  }
};

template <>
struct Multipliers<Q6_K::Header> {
  static constexpr int lowest = -128;
  static constexpr int highest = 127;
  static TN_INLINE void set(Q6_K::Header& header, int g, int scale, int /*min*/) {
    header.groups[g] = static_cast<i8>(scale);
  }
};

template <>
struct Multipliers<IQ4_XS::Header> {
  static constexpr int lowest = -32;
  static constexpr int highest = 31;
  static TN_INLINE void set(IQ4_XS::Header& header, int g, int scale, int /*min*/) {
    header.groups_low[g >> 1] |= static_cast<u8>(((scale + 32) & 15) << (g & 1) * 4);
    header.groups_high |= static_cast<u16>((scale + 32) >> 4 << g * 2);
  }
};

}  // namespace tenon::blocks
