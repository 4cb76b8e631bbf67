// What the kernels of products share. A tile is the rows whose sums stay in registers.
#pragma once

#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {

// Calls `body` with the height of each tile, as a std::integral_constant. The heights are even, so
// that none is too low to fill the pipeline.
template <int tallest, class Body>
HWY_INLINE void for_each_tile(int64_t rows, Body body) {
  for (int64_t tiles = divide_up(rows, tallest); tiles > 0; --tiles) {
    const int64_t height = tiles == 1 ? rows : divide_up(rows, tiles);
    with_constant<tallest>(height, body);
    rows -= height;
  }
}

template <int rows, int vectors>
HWY_INLINE void store_sums(const Floats (&sums)[rows][vectors], Products to, bool accumulate) {
  TN_UNROLL
  for (int r = 0; r < rows; ++r, to.data += to.stride) {
    TN_UNROLL
    for (int v = 0; v < vectors; ++v) {
      float* at = to.data + v * lanes;
      store(accumulate ? sums[r][v] + load(at) : sums[r][v], at);
    }
  }
}

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
