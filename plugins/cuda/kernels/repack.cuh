// Moves blocks between GGUF's layout, in scratch, and the packed one, in storage 0. numbers[0] rows
// of numbers[1] blocks are moved, from the first row of a tile on.
#pragma once

#include "plugins/cuda/kernels/packed.cuh"

namespace tenon::cuda {

template <int bits>
TN_INLINE void write_fields(char* plane, int half, const int (&codes)[32], int first_bit) {
  if constexpr (bits > 0) {
    u32 words[bits] = {};
    TN_UNROLL
    for (int i = 0; i < 32; ++i) {
      const u32 field = codes[i] >> first_bit & ((1 << bits) - 1);
      words[Fields<bits>::word_of(i / 4)] |=
          field << (Fields<bits>::shift_of(i / 4) + Fields<bits>::place_of(i) * 8);
    }
    TN_UNROLL
    for (int i = 0; i < bits; ++i) {
      *reinterpret_cast<u32*>(plane + Fields<bits>::byte_of(half, lane_id(), i)) = words[i];
    }
  }
}

// A block of 64 threads packs one slab.
template <class F>
TN_INLINE void pack(const Arguments& a) {
  using Layout = Packing<F>;
  start_kernel(a);
  const i64 row_blocks = a.numbers[1];
  const u32 slabs = ceil_div<i64>(row_blocks * F::size, slab_columns);
  const int half = threadIdx.x / 32;
  const int r = half * 8 + lane_id() / 4;
  const int c = lane_id() % 4 * 32;
  const i64 row = i64(blockIdx.x / slabs) * tile_rows + r;
  const i64 block_index = (i64(blockIdx.x % slabs) * slab_columns + c) / F::size;
  const char* chunk = a.storages[0] + i64(blockIdx.x / Layout::chunk_slabs) * Layout::chunk_bytes;
  const auto slab = Slab<F>::in_chunk(chunk, blockIdx.x % Layout::chunk_slabs);

  int codes[32] = {};
  typename F::Header header{};
  if (row < a.numbers[0] && block_index < row_blocks) {
    const u8* block = reinterpret_cast<const u8*>(a.scratch) +
                      (row * row_blocks + block_index) * blocks::block_bytes<F>;
    header = blocks::read_header<F>(block);
    TN_ROLLED
    for (int i = 0; i < 32; ++i) codes[i] = blocks::read_code<F>(block, slab.place_in_block(c) + i);
  }
  char* planes = const_cast<char*>(slab.codes);
  write_fields<F::low_bits>(planes, half, codes, 0);
  write_fields<F::high_bits>(planes + Slab<F>::Low::bytes, half, codes, F::low_bits);
  if (slab.place_in_block(c) == 0) const_cast<typename F::Header&>(slab.header(r, c)) = header;
}

// A thread restores one block.
template <class F>
TN_INLINE void unpack(const Arguments& a) {
  using Layout = Packing<F>;
  start_kernel(a);
  const i64 row_blocks = a.numbers[1];
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row = index / row_blocks;
  if (row >= a.numbers[0]) return;
  const i64 first = index % row_blocks * F::size;
  const i64 chunks = ceil_div<i64>(row_blocks * F::size, Layout::chunk_columns);
  const char* chunk = a.storages[0] + (row / tile_rows * chunks + first / Layout::chunk_columns) *
                                          Layout::chunk_bytes;
  u8* block = reinterpret_cast<u8*>(a.scratch) + index * blocks::block_bytes<F>;
  for (int i = 0; i < blocks::block_bytes<F>; ++i) block[i] = 0;
  const int r = row % tile_rows;
  blocks::write_header<F>(block, Slab<F>::in_chunk(chunk, 0).header(r, first % slab_columns));
  TN_ROLLED
  for (int i = 0; i < F::size; ++i) {
    const int code = Slab<F>::in_chunk(chunk, i / slab_columns).code(r, (first + i) % slab_columns);
    blocks::write_code<F>(block, i, code);
  }
}

}  // namespace tenon::cuda
