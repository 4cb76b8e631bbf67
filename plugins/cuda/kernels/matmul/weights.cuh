// The two kinds of weights that the fast products stream: packed and dense. Each copies a piece of
// a 16-row tile to shared memory, and turns it into tensor-core fragments.
#pragma once

#include "plugins/cuda/kernels/packed.cuh"

namespace tenon::cuda {

TN_INLINE u32 pair_fma(u32 a, u32 b, u32 c) {
  u32 result;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

TN_INLINE u32 pair_sub(u32 a, u32 b) {
  u32 result;
  asm("sub.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}

template <class F, int rows, int depth>
struct PackedWeights {
  using Layout = Packing<F>;
  using Matrix = Packed<F, rows, depth>;
  using Format = F;
  using Operand = F16;
  static constexpr bool is_packed = true;
  static constexpr int joined = Layout::joined(depth);
  static constexpr int chunks = Matrix::chunks / joined;
  static constexpr int chunk_slabs = joined * Layout::chunk_slabs;
  static constexpr int chunk_columns = chunk_slabs * slab_columns;
  static constexpr int chunk_bytes = joined * Layout::chunk_bytes;
  static constexpr int slab_bytes = Layout::slab_bytes;

  static TN_INLINE Slab<F> slab_in(const char* chunk, int index) {
    return Slab<F>::in_chunk(chunk + index / Layout::chunk_slabs * Layout::chunk_bytes,
                             index % Layout::chunk_slabs);
  }

  // `offset` counts elements, and is that of a whole matrix.
  static TN_INLINE const char* matrix(const char* base, i64 offset) {
    return base + offset / (i64(rows) * depth) * Matrix::matrix_bytes;
  }

  template <class Copies>
  static TN_INLINE void fetch_chunk(Copies copies, char* to, const char* matrix, int tile,
                                    int chunk) {
    copies.template copy<chunk_bytes>(to, matrix + i64(tile * chunks + chunk) * chunk_bytes);
  }

  template <class Copies>
  static TN_INLINE void fetch_slab(Copies copies, char* to, const char* matrix, int tile,
                                   u32 slab) {
    const char* chunk =
        matrix + i64(tile * int{Matrix::chunks} + slab / Layout::chunk_slabs) * Layout::chunk_bytes;
    copies.template copy<slab_bytes>(to, chunk + slab % Layout::chunk_slabs * Layout::code_bytes);
  }

  // A slab as eight A fragments. Fragment t has, of each lane's 32 columns, 4t to 4t + 3.
  struct Fragments {
    static constexpr int groups = Codes<F>::groups;
    Codes<F> codes[2];
    u32 scales[2][groups], biases[2][groups];

    // `copy` holds the slab's whole chunk, or else that slab alone.
    TN_INLINE void load(const char* copy, u32 slab, bool whole_chunk) {
      TN_UNROLL
      for (int half = 0; half < 2; ++half) {
        Codes<F>& own = codes[half];
        own.load(
            whole_chunk ? slab_in(copy, slab) : Slab<F>::alone(copy, slab % Layout::chunk_slabs),
            half);
        TN_UNROLL
        for (int g = 0; g < groups; ++g) {
          scales[half][g] = F16::pair(own.scale(g), own.scale(g));
          biases[half][g] = F::has_min ? F16::pair(-own.min(g), -own.min(g)) : 0;
        }
      }
    }

    // A field at bit b of a half with the exponent 10 - b adds its value to that power of two.
    static TN_INLINE u32 levels(const Codes<F>& own, int t, int pair) {
      if constexpr (Codes<F>::is_one_field) {
        const int bit = Slab<F>::Low::shift_of(t);
        const u32 power = ((25 - bit) << 10) * 0x10001;
        const u32 mask = (Slab<F>::Low::mask & 0xff00ff) << bit;
        u32 both;
        asm("lop3.b32 %0, %1, %2, %3, 0xea;"
            : "=r"(both)
            : "r"(own.low.word_with(t) >> 8 * pair), "r"(mask), "r"(power));
        return pair_sub(both, power + (F::zero << bit) * 0x10001);
      } else {
        const u32 both = __byte_perm(own.quad(t), 0x64646464, pair == 0 ? 0x4240 : 0x4341);
        return pair_sub(both, (0x6400 + Codes<F>::zero) * 0x10001);
      }
    }

    TN_INLINE void get(int t, u32 (&a)[4]) const {
      const int g = t * groups / 8;
      TN_UNROLL
      for (int i = 0; i < 4; ++i)
        a[i] = pair_fma(levels(codes[i % 2], t, i / 2), scales[i % 2][g], biases[i % 2][g]);
    }
  };
};

// Rows of floats, `pitch` elements apart and aligned to 16 bytes. A chunk is 256 bytes of each row,
// which for 16-bit types is a slab, and lane (g, c) owns the 64 bytes number c of rows g and g + 8.
template <class Type, int rows, int depth, i64 pitch>
struct DenseWeights {
  using Stored = typename Type::Stored;
  static constexpr int piece = 16 / sizeof(Stored);

  using Operand = Type;
  static constexpr bool is_packed = false;
  static constexpr int chunk_slabs = 1, chunk_columns = 16 * piece;
  static constexpr int chunks = ceil_div(depth, chunk_columns);
  static constexpr int chunk_bytes = tile_rows * 256;
  static constexpr int slab_bytes = chunk_bytes;

  static TN_INLINE const char* matrix(const char* base, i64 offset) {
    return base + offset * i64(sizeof(Stored));
  }

  // Where a row's 16-byte piece lies in the copy: swizzled, so that no two lanes meet in a bank.
  static TN_INLINE int place(int row, int index) {
    return row * 256 + (index ^ row % 2 ^ index / 8 * 2) * 16;
  }

  static TN_INLINE void fetch_chunk(LaneCopies, char* to, const char* matrix, int tile, int chunk) {
    const int index = lane_id() % 16;
    const int column = (chunk * 16 + index) * piece;
    TN_UNROLL
    for (int r = lane_id() / 16; r < tile_rows; r += 2) {
      const int row = tile * tile_rows + r;
      const bool present =
          (rows % tile_rows == 0 || row < rows) && (depth % chunk_columns == 0 || column < depth);
      const i64 at = present ? row * pitch + column : 0;
      LaneCopies::copy_16(to + place(r, index), matrix + at * i64(sizeof(Stored)), present);
    }
  }

  static TN_INLINE void fetch_slab(LaneCopies copies, char* to, const char* matrix, int tile,
                                   int slab) {
    fetch_chunk(copies, to, matrix, tile, slab);
  }

  static TN_INLINE const char* own_piece(const char* copy, int half, int i) {
    return copy + place(half * 8 + lane_id() / 4, lane_id() % 4 * 4 + i);
  }

  struct Fragments {
    Vector<u32, 4> words[2][4];

    TN_INLINE void load(const char* copy, u32 /*slab*/, bool /*whole_chunk*/) {
      TN_UNROLL
      for (int i = 0; i < 8; ++i) {
        words[i / 4][i % 4] =
            *reinterpret_cast<const Vector<u32, 4>*>(own_piece(copy, i / 4, i % 4));
      }
    }

    TN_INLINE void get(int t, u32 (&a)[4]) const {
      TN_UNROLL
      for (int i = 0; i < 4; ++i) a[i] = words[i % 2][t / 2].items[t % 2 * 2 + i / 2];
    }
  };
};

// A section's tiles, in units of `streams` that are worked on together, since the epilogue needs
// both: the same tile of two weights, or two tiles whose columns are paired. Otherwise they are
// neighbours. A section S has Weights, Epilogue, columns, weight_count, pair_distance, is_settled
// and matrix().
template <class S, int streams>
struct Units {
  static constexpr int tiles = ceil_div(S::columns, tile_rows);
  static constexpr int result_streams = streams / S::weight_count;
  static constexpr int count = ceil_div(tiles, result_streams);

  static TN_INLINE int tile(u32 unit, int stream) {
    if constexpr (result_streams == 1) return unit;
    constexpr int apart = S::pair_distance > tile_rows ? S::pair_distance / tile_rows : 1;
    return unit / apart * 2 * apart + unit % apart + stream * apart;
  }

  // Where, among a unit's streams * 16 products, lies the second one that number `own` needs.
  static TN_INLINE int second(int own) {
    return own ^
           (S::weight_count > 1 || S::pair_distance > tile_rows ? tile_rows : S::pair_distance);
  }
};

}  // namespace tenon::cuda
