// The layout of quantised constants on the device. Host code and GPU code both include this.
//
// A matrix is cut into tiles of 16 rows, a tile into chunks of 128 columns or one block, whichever
// is more, and a chunk into slabs of 128 columns. Lane (g, c) = (lane / 4, lane % 4) of a warp owns
// columns 32c to 32c + 31 of a slab's rows g and g + 8. So each lane reads its codes in whole words
// and decodes each scale once, and what it holds is both an operand of dp2a and the A fragment of a
// tensor core. Rows and columns past the matrix's end are zeros.
//
// A chunk is [codes of slab 0][headers][codes of slab 1], which keeps each slab with its headers in
// one stretch. The headers are the blocks' own, by row. A slab's codes are the low bits of rows 0-7
// and of rows 8-15, then the high bits likewise.
#pragma once

#include "common/blocks/block.h"

namespace tenon::cuda {

constexpr int tile_rows = 16;
constexpr int slab_columns = 128;

template <class F>
struct Packing {
  static constexpr int chunk_columns = F::size > slab_columns ? F::size : slab_columns;
  static constexpr int chunk_slabs = chunk_columns / slab_columns;
  static constexpr int row_blocks = chunk_columns / F::size;
  static constexpr int code_bytes = tile_rows * slab_columns * blocks::code_bits<F> / 8;
  static constexpr int header_bytes = tile_rows * row_blocks * int{sizeof(typename F::Header)};
  static constexpr int slab_bytes = code_bytes + header_bytes;
  static constexpr int chunk_bytes = chunk_slabs * code_bytes + header_bytes;
  static_assert(chunk_slabs <= 2);

  // Kernels take chunks of one slab in twos, where a row has an even number of them.
  static constexpr int joined(i64 columns) {
    return chunk_slabs == 1 && (columns + slab_columns - 1) / slab_columns % 2 == 0 ? 2 : 1;
  }
};

}  // namespace tenon::cuda
