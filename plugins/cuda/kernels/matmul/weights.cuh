// The two kinds of weights that the fast products stream: packed and dense. Each copies a piece of
// a 16-row tile to shared memory, and then either multiplies it by one row of activations or turns
// it into tensor-core fragments.
#pragma once

#include "plugins/cuda/kernels/packed.cuh"
#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

// One row of activations in shared memory, as signed bytes with a scale for each 32. Each
// four are in the order of a quad's fields.
template <int depth>
struct ByteActivations {
  static constexpr int padded = ceil_div(depth, slab_columns) * slab_columns;
  uint4 bytes[padded / slab_columns][2][4];  // by slab, half of a lane's 32, and c
  struct alignas(16) Unit {
    float scale, sum, halves[2];  // the sums are scaled
  } units[padded / 32];

  // Four neighbouring lanes bring 32 values, eight each.
  TN_INLINE void put(int column, const float (&values)[8]) {
    u32 top = 0;  // compared as bits, so that a NaN wins and spreads
    TN_UNROLL
    for (int i = 0; i < 8; ++i) top = max(top, bits_of(values[i]) & 0x7fffffff);
    top = max(top, __shfl_xor_sync(all_lanes, top, 1));
    top = max(top, __shfl_xor_sync(all_lanes, top, 2));
    const float scale = float_from_bits(max(top, 0x04000000u)) * (1.f / 127);
    const float inverse = __fdividef(1, scale);
    u32 words[2];
    int sum = 0;
    TN_UNROLL
    for (int w = 0; w < 2; ++w) {
      // Adding 1.5 * 2^23 leaves the rounded integer in the lowest bits.
      const auto code = [&](int i) {
        return bits_of(fmaf(values[4 * w + i], inverse, 12582912.f));
      };
      words[w] = __byte_perm(__byte_perm(code(0), code(2), 0x40),
                             __byte_perm(code(1), code(3), 0x40), 0x5410);
      sum = __dp4a(int(words[w]), 0x01010101, sum);
    }
    sum += __shfl_xor_sync(all_lanes, sum, 1);
    const int other = __shfl_xor_sync(all_lanes, sum, 2);
    if (column >= padded) return;
    uint4& half = bytes[column / slab_columns][column / 16 % 2][column / 32 % 4];
    reinterpret_cast<uint2*>(&half)[column / 8 % 2] = {words[0], words[1]};
    if (column % 32 != 0) return;
    units[column / 32] = {
        scale, scale * float(sum + other), {scale * float(sum), scale * float(other)}};
  }
};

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
  using Activations = ByteActivations<depth>;
  using Operand = F16;
  static constexpr int joined = Layout::joined(depth);
  static constexpr int chunks = Matrix::chunks / joined;
  static constexpr int chunk_slabs = joined * Layout::chunk_slabs;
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

  // The integer products of a lane's 32 columns, by row of activations, half and group.
  template <int tokens>
  using Dots = int[tokens][2][Codes<F>::groups];

  static TN_INLINE void load_quads(u32 (&quads)[8], const Activations& x, int slab, bool wanted) {
    const int c = lane_id() % 4;
    const uint4 first = wanted ? x.bytes[slab][0][c] : uint4{};
    const uint4 last = wanted ? x.bytes[slab][1][c] : uint4{};
    quads[0] = first.x, quads[1] = first.y, quads[2] = first.z, quads[3] = first.w;
    quads[4] = last.x, quads[5] = last.y, quads[6] = last.z, quads[7] = last.w;
  }

  template <int tokens>
  static TN_INLINE void dot_in_lanes(const Codes<F> (&codes)[2], const Activations (&x)[tokens],
                                     int slab, Dots<tokens>& dots) {
    constexpr int groups = Codes<F>::groups;
    TN_UNROLL
    for (int t = 0; t < tokens; ++t) {
      u32 quads[8];
      load_quads(quads, x[t], slab, true);
      TN_UNROLL
      for (int i = 0; i < 2 * groups; ++i) {
        const int half = i % 2, g = i / 2;
        int sums[2] = {};
        TN_UNROLL
        for (int q = g * 8 / groups; q < (g + 1) * 8 / groups; ++q) {
          if constexpr (Codes<F>::is_one_field) {
            // Odd quads stay one field higher, which saves shifting them.
            const u32 fields = codes[half].low.quad(q, q % 2 * F::low_bits);
            asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sums[q % 2]) : "r"(fields), "r"(quads[q]));
          } else {
            sums[0] = __dp4a(int(codes[half].quad(q)), int(quads[q]), sums[0]);
          }
        }
        dots[t][half][g] = sums[0] + (sums[1] >> F::low_bits);
      }
    }
  }

  // A tensor core sums over the four lanes of a row, whose scales differ. So B's column 2c + t has
  // row t's activations for lane c and zeros for the others, and each lane gets its own products.
  template <int tokens>
  static TN_INLINE void dot_in_cores(const Codes<F> (&codes)[2], const Activations (&x)[tokens],
                                     int slab, Dots<tokens>& dots) {
    constexpr int groups = Codes<F>::groups;
    TN_UNROLL
    for (int t = 0; t < tokens; t += 2) {
      u32 quads[8];
      load_quads(quads, x[t + lane_id() / 4 % 2], slab, lane_id() / 8 == lane_id() % 4);
      TN_UNROLL
      for (int g = 0; g < groups; ++g) {
        int sums[4] = {};
        TN_UNROLL
        for (int q = g * 8 / groups; q < (g + 1) * 8 / groups; q += 2) {
          multiply_add(
              sums,
              {codes[0].quad(q), codes[1].quad(q), codes[0].quad(q + 1), codes[1].quad(q + 1)},
              quads[q], quads[q + 1]);
        }
        TN_UNROLL
        for (int i = 0; i < 4; ++i) dots[t + i % 2][i / 2][g] = sums[i];
      }
    }
  }

  // Adds this lane's share of a chunk to each token's sums of rows g and g + 8.
  template <int tokens>
  static TN_INLINE void dot(const char* copy, const Activations (&x)[tokens], int chunk,
                            float (&sums)[tokens][2]) {
    constexpr int groups = Codes<F>::groups;
    TN_UNROLL
    for (int s = 0; s < chunk_slabs; ++s) {
      const int slab = chunk * chunk_slabs + s;
      Codes<F> codes[2];
      TN_UNROLL
      for (int half = 0; half < 2; ++half) codes[half].load(slab_in(copy, s), half);
      Dots<tokens> dots;
      if constexpr (tokens > 1 && __CUDA_ARCH__ >= 800) {
        dot_in_cores(codes, x, slab, dots);
      } else {
        dot_in_lanes(codes, x, slab, dots);
      }
      TN_UNROLL
      for (int i = 0; i < 2 * tokens; ++i) {
        const int half = i % 2, t = i / 2;
        const Codes<F>& own = codes[half];
        const typename Activations::Unit unit = x[t].units[slab * 4 + lane_id() % 4];
        TN_UNROLL
        for (int g = 0; g < groups; ++g) {
          const float scale = own.scale(g);
          sums[t][half] += scale * (float(dots[t][half][g]) * unit.scale);
          const float total = groups == 1 ? unit.sum : unit.halves[g];
          if constexpr (F::has_min) sums[t][half] -= own.min(g) * total;
          if constexpr (F::zero != 0) sums[t][half] -= F::zero * scale * total;
        }
      }
    }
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
        const u32 quad = own.quad(t) ^ (Codes<F>::is_signed ? 0x80808080 : 0);
        const u32 zero = (0x6400 + (Codes<F>::is_signed ? 128 : F::zero)) * 0x10001;
        return pair_sub(__byte_perm(quad, 0x64646464, pair == 0 ? 0x4240 : 0x4341), zero);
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

// One row of activations in shared memory, in the order in which lanes that own `owned`
// neighbouring columns each read it.
template <int depth, int owned>
struct FloatActivations {
  static constexpr int padded = ceil_div(depth, 4 * owned) * 4 * owned;
  float4 quads[padded / (4 * owned)][owned / 4][4];

  TN_INLINE void put(int column, const float (&v)[8]) {
    if (column >= padded) return;
    auto& chunk = quads[column / (4 * owned)];
    chunk[column % owned / 4][column / owned % 4] = {v[0], v[1], v[2], v[3]};
    chunk[column % owned / 4 + 1][column / owned % 4] = {v[4], v[5], v[6], v[7]};
  }
};

// Rows of floats, `pitch` elements apart and aligned to 16 bytes. A chunk is 256 bytes of each row,
// which for 16-bit types is a slab, and lane (g, c) owns the 64 bytes number c of rows g and g + 8.
template <class Type, int rows, int depth, i64 pitch>
struct DenseWeights {
  using Stored = typename Type::Stored;
  static constexpr int piece = 16 / sizeof(Stored);
  using Activations = FloatActivations<depth, 4 * piece>;
  using Operand = Type;
  static constexpr int chunks = ceil_div(depth, 16 * piece);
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
          (rows % tile_rows == 0 || row < rows) && (depth % (16 * piece) == 0 || column < depth);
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

  static TN_INLINE void dot(const char* copy, const Activations (&x)[1], int chunk,
                            float (&sums)[1][2]) {
    TN_UNROLL
    for (int half = 0; half < 2; ++half) {
      float sum = 0;
      TN_UNROLL
      for (int i = 0; i < 4; ++i) {
        float w[piece];
        Type::template load<piece, true>(w, own_piece(copy, half, i), 0, 1);
        TN_UNROLL
        for (int q = 0; q < piece; q += 4) {
          const float4 v = x[0].quads[chunk][(i * piece + q) / 4][lane_id() % 4];
          sum = fmaf(w[q], v.x, fmaf(w[q + 1], v.y, fmaf(w[q + 2], v.z, fmaf(w[q + 3], v.w, sum))));
        }
      }
      sums[0][half] += sum;
    }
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
