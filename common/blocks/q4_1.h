// Four bits, with a scale and a bias for 32 elements.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q4_1 : Format {
  struct Header {
    u16 scale;
    u16 bias;
  };
  static constexpr int codes_at = 4;
  static constexpr bool has_min = true;

  static TN_INLINE float min_factor(const Header& header) { return -from_f16(header.bias); }
};

}  // namespace tenon::blocks
