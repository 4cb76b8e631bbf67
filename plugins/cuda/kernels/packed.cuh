// Reads the layout that packing.h describes.
#pragma once

#include "plugins/cuda/kernels/packing.h"
#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

// A lane's 32 fields of `bits` bits are `bits` words. Four neighbouring elements, a quad, lie at
// one shift in the four bytes of a word, so that one mask spreads them out. They lie in the order
// 0, 2, 1, 3, so that another mask yields two neighbours as a pair of halves.
template <int bits>
struct Fields {
  static constexpr int vector_words = bits > 4 ? 4 : bits;
  static constexpr u32 mask = ((1u << bits) - 1) * 0x01010101u;
  static constexpr int bytes = 2 * 32 * 4 * bits;  // for the 16 rows of a slab

  static TN_INLINE constexpr int place_of(int element) { return element % 2 * 2 + element / 2 % 2; }
  static TN_INLINE constexpr int word_of(int quad) { return quad % bits; }
  static TN_INLINE constexpr int shift_of(int quad) { return quad / bits * bits; }
  // Whole vectors are swizzled among a row's lanes, so that FieldsAcross meets no bank twice.
  static TN_INLINE constexpr int byte_of(int half, int lane, int word) {
    const int slot = bits >= 4 ? lane ^ lane / 8 : lane;
    return 4 * (32 * (half * bits + word / vector_words * vector_words) + slot * vector_words +
                word % vector_words);
  }

  // The fields from bit `from` up in each byte, moved to bit `to`.
  static TN_INLINE u32 moved(u32 word, int from, int to) {
    return (from >= to ? word >> (from - to) : word << (to - from)) & mask << to;
  }

  Vector<u32, vector_words> words[bits / vector_words];

  TN_INLINE void load(const char* plane, int half) {
    TN_UNROLL
    for (int i = 0; i < bits / vector_words; ++i) {
      words[i] = *reinterpret_cast<const Vector<u32, vector_words>*>(
          plane + byte_of(half, lane_id(), i * vector_words));
    }
  }

  TN_INLINE u32 word_with(int quad) const {
    return words[word_of(quad) / vector_words].items[word_of(quad) % vector_words];
  }

  // A quad's fields, one in each byte from bit `to` up.
  TN_INLINE u32 quad(int index, int to) const {
    return moved(word_with(index), shift_of(index), to);
  }

  // Any one field, by its row and column in the slab.
  static TN_INLINE int at(const char* plane, int row, int column) {
    const int quad = column % 32 / 4;
    const int word = byte_of(row / 8, row % 8 * 4 + column / 32, word_of(quad));
    return u8(plane[word + place_of(column)]) >> shift_of(quad) & ((1 << bits) - 1);
  }
};

template <>
struct Fields<0> {
  TN_INLINE void load(const char*, int) {}
  TN_INLINE u32 quad(int, int) const { return 0; }
  static TN_INLINE int at(const char*, int, int) { return 0; }
};

// The same fields, shared out as a tensor core sums them: quad j + 4t of lane (g, c) is what quad
// c + 4t of lane (g, j) is in Fields. So the four lanes of a row have 16 neighbours at a time.
template <int bits>
struct FieldsAcross {
  using Stored = Fields<bits>;
  static constexpr u32 mask = Stored::mask;
  u32 words[bits == 8 ? 2 : 1][4];

  TN_INLINE void load(const char* plane, int half) {
    if constexpr (bits >= 4) {
      TN_UNROLL
      for (int t = 0; t < bits / 4; ++t)
        load_matrices(words[t],
                      plane + Stored::byte_of(half, lane_id() % 8 * 4 + lane_id() / 8, 4 * t));
    } else {
      using Lane = Either<bits == 1, u32, u64>;
      const auto row = *reinterpret_cast<const Vector<Lane, 4>*>(
          plane + Stored::byte_of(half, lane_id() / 4 * 4, 0));
      const int c = lane_id() % 4;
      TN_UNROLL
      for (int j = 0; j < 4; ++j)
        words[0][j] = row.items[j] >> (32 * Stored::word_of(c) + Stored::shift_of(c));
    }
  }

  static TN_INLINE constexpr int shift_of(int quad) { return bits == 8 ? 0 : quad / 4 * 4; }
  TN_INLINE u32 word_with(int quad) const { return words[bits == 8 ? quad / 4 : 0][quad % 4]; }
  TN_INLINE u32 quad(int index, int to) const {
    return Stored::moved(word_with(index), shift_of(index), to);
  }
};

template <>
struct FieldsAcross<0> : Fields<0> {};

// One slab of a chunk.
template <class F>
struct Slab {
  using Layout = Packing<F>;
  using Low = Fields<F::low_bits>;
  using High = Fields<F::high_bits>;
  using Header = typename F::Header;

  const char* codes;
  const char* headers;
  int index;  // within the chunk

  static TN_INLINE Slab in_chunk(const char* chunk, int index) {
    return {chunk + index * Layout::slab_bytes, chunk + Layout::code_bytes, index};
  }

  // The same, where only this slab's stretch of the chunk was copied.
  static TN_INLINE Slab alone(const char* copy, int index) {
    return in_chunk(copy - index * Layout::code_bytes, index);
  }

  TN_INLINE int place_in_block(int column) const {
    return (index * slab_columns + column) % F::size;
  }

  TN_INLINE const Header& header(int row, int column) const {
    const int block = Layout::row_blocks > 1 ? column / F::size : 0;
    return reinterpret_cast<const Header*>(headers)[row * Layout::row_blocks + block];
  }

  TN_INLINE int code(int row, int column) const {
    return Low::at(codes, row, column) | High::at(codes + Low::bytes, row, column) << F::low_bits;
  }
};

// What is added to a format's levels, so that none is negative.
template <class F>
TN_INLINE constexpr int zero_of() {
  int lowest = 0;
  for (int code = 0; code < 1 << blocks::code_bits<F>; ++code)
    lowest = blocks::level<F>(code) < lowest ? blocks::level<F>(code) : lowest;
  return -lowest;
}

// A lane's 32 weights in one row of a slab, and the scales of that row's columns 32c to 32c + 31.
template <class F, template <int> class Reader = Fields>
struct Codes {
  static constexpr int groups = 32 / F::group;
  static constexpr int zero = zero_of<F>();
  // Such codes need no assembling, and can be used wherever in their byte they lie.
  static constexpr bool is_one_field = F::high_bits == 0 && F::levels == blocks::Levels::offset;

  Reader<F::low_bits> low;
  Reader<F::high_bits> high;
  float factor, min_factor;
  int multipliers[groups], min_multipliers[groups];

  TN_INLINE void load(const Slab<F>& slab, int half) {
    low.load(slab.codes, half);
    high.load(slab.codes + Slab<F>::Low::bytes, half);
    const int column = lane_id() % 4 * 32;
    const auto& header = slab.header(half * 8 + lane_id() / 4, column);
    factor = F::factor(header);
    min_factor = F::min_factor(header);
    TN_UNROLL
    for (int i = 0; i < groups; ++i) {
      const int g = F::size == 32 ? i : slab.index * 4 * groups + lane_id() % 4 * groups + i;
      multipliers[i] = F::multiplier(header, g);
      min_multipliers[i] = F::min_multiplier(header, g);
    }
  }

  TN_INLINE float scale(int group) const { return factor * float(multipliers[group]); }
  TN_INLINE float min(int group) const { return min_factor * float(min_multipliers[group]); }

  // Four weights in four bytes, each as its level plus `zero`.
  TN_INLINE u32 quad(int index) const {
    const u32 codes = low.quad(index, 0) | high.quad(index, F::low_bits);
    if constexpr (F::levels == blocks::Levels::offset) return codes;
    if constexpr (F::levels == blocks::Levels::twos_complement) return codes ^ 0x80808080;
    // A byte permutation picks from eight entries, so the fourth bit chooses between two of them.
    const u32 picks = __byte_perm(codes | codes >> 4, 0, 0x4420);
    const u32 first = __byte_perm(entries(0), entries(4), picks & 0x7777);
    const u32 last = __byte_perm(entries(8), entries(12), picks & 0x7777);
    return __byte_perm(first, last, 0x3210 | (picks & 0x8888) >> 1);
  }

  static TN_INLINE constexpr u32 entries(int code) {
    u32 word = 0;
    for (int i = 0; i < 4; ++i) word |= u32(F::table(code + i) + zero) << 8 * i;
    return word;
  }
};

// A constant whose last two axes are [rows, columns].
template <class F, i64 rows, i64 columns>
struct Packed : Decoded<Packed<F, rows, columns>> {
  using Format = F;
  using Layout = Packing<F>;
  static constexpr i64 chunks = ceil_div<i64>(columns, Layout::chunk_columns);
  static constexpr i64 tile_bytes = chunks * Layout::chunk_bytes;
  static constexpr i64 matrix_bytes = ceil_div<i64>(rows, tile_rows) * tile_bytes;

  static TN_INLINE float element(const char* base, u64 at) {
    const u64 row = at / columns % rows;
    const u64 column = at % columns;
    const char* chunk = base + at / columns / rows * matrix_bytes + row / tile_rows * tile_bytes +
                        column / Layout::chunk_columns * Layout::chunk_bytes;
    const auto slab = Slab<F>::in_chunk(chunk, column / slab_columns % Layout::chunk_slabs);
    const int r = row % tile_rows;
    const int c = column % slab_columns;
    return blocks::value_of<F>(slab.header(r, c), slab.place_in_block(c), slab.code(r, c));
  }
};

}  // namespace tenon::cuda
