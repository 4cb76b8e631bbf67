// Four bits that pick unevenly spaced levels, with one scale for 32 elements.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct IQ4_NL : Format {
  struct Header {
    u16 scale;
  };
  static constexpr int codes_at = 2;
  static constexpr Levels levels = Levels::table;

  // -127 -104 -83 -65 -49 -35 -22 -10 1 13 25 38 53 69 89 113
  static TN_INLINE constexpr int table(int code) {
    return table_entry(0xf6eaddcfbfad9881, 0x7159453526190d01, code);
  }
};

}  // namespace tenon::blocks
