// Q4_K with a fifth bit; those come first.
#pragma once

#include "common/blocks/q4_k.h"

namespace tenon::blocks {

struct Q5_K : Q4_K {
  static constexpr int high_bits = 1;

  static TN_INLINE constexpr int low_at(int i) { return 256 + Q4_K::low_at(i); }
  static TN_INLINE constexpr int high_at(int i) { return i % 32 * 8 + i / 32; }
};

}  // namespace tenon::blocks
