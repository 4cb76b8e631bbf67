// Quantising. A thread encodes one block.
#pragma once

#include "common/quantize/encode.h"
#include "plugins/cuda/kernels/elements.cuh"

namespace tenon::cuda {

template <class F, class Source, class Importance, bool has_importance>
TN_INLINE void quantize(const Arguments& a, char* result) {
  start_kernel(a);
  const i64 block = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row_blocks = Source::columns(a) / F::size;
  const i64 row = block / row_blocks, column = block % row_blocks * F::size;
  if (row >= Source::rows(a)) return;
  blocks::encode_block<F>(Source::at(a, row, column),
                          has_importance ? Importance::at(a, row, column) : nullptr,
                          reinterpret_cast<u8*>(result) + block * blocks::block_bytes<F>);
}

}  // namespace tenon::cuda
