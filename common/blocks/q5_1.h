// Q4_1 with a fifth bit; those come first, in element order.
#pragma once

#include "common/blocks/q4_1.h"

namespace tenon::blocks {

struct Q5_1 : Q4_1 {
  static constexpr int high_bits = 1;

  static TN_INLINE constexpr int low_at(int i) { return 32 + Format::low_at(i); }
  static TN_INLINE constexpr int high_at(int i) { return i; }
};

}  // namespace tenon::blocks
