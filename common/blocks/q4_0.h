// Four bits around zero, with one scale for 32 elements.
#pragma once

#include "common/blocks/block.h"

namespace tenon::blocks {

struct Q4_0 : Format {
  struct Header {
    u16 scale;
  };
  static constexpr int codes_at = 2;
  static constexpr int zero = 8;
};

}  // namespace tenon::blocks
