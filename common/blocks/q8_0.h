// Signed bytes, with one scale for 32 elements.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q8_0 : Format {
  struct Header {
    u16 scale;
  };
  static constexpr int codes_at = 2;
  static constexpr int low_bits = 8;
  static constexpr Levels levels = Levels::twos_complement;

  static TN_INLINE constexpr int low_at(int i) { return i * 8; }
};

}  // namespace tenon::blocks
