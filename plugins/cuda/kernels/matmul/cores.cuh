// The two ways in which a warp of matmul/general.cuh multiplies 32 rows by `columns` columns. Each
// has
//
//   depth            how much of it a stage of shared memory holds
//   piece            how many neighbours along the depth a thread brings at a time
//   Stage<count>     such a stage of `count` rows or columns, with put(index, k, values)
//   multiply()       adds a stage's products to the sums
//   each_sum()       visits those of 32 of its columns, with their row and column
#pragma once

#include "plugins/cuda/kernels/tensor_cores.cuh"

namespace tenon::cuda {

// Full F32. A lane has squares of 4 x 4 sums, 16 rows and 32 columns apart.
template <int columns>
struct PlainCore {
  static constexpr int depth = 16, piece = 4;
  float sums[8][columns / 8] = {};

  template <int count>
  struct Stage {
    Vector<float, 4> lines[depth][count / 4 + 1];

    TN_INLINE void put(int index, int k, const float (&values)[piece]) {
      TN_UNROLL
      for (int i = 0; i < piece; ++i) reinterpret_cast<float*>(lines[k + i])[index] = values[i];
    }
  };

  template <class Left, class Right>
  TN_INLINE void multiply(const Left& left, int row, const Right& right, int column) {
    const LaneGrid lane;
    TN_UNROLL
    for (int k = 0; k < depth; ++k) {
      Vector<float, 4> x[2], w[columns / 32];
      TN_UNROLL
      for (int i = 0; i < 2; ++i) x[i] = left.lines[k][row / 4 + i * 4 + lane.row];
      TN_UNROLL
      for (int j = 0; j < columns / 32; ++j)
        w[j] = right.lines[k][column / 4 + j * 8 + lane.column];
      TN_UNROLL
      for (int i = 0; i < 8; ++i) {
        TN_UNROLL
        for (int j = 0; j < columns / 8; ++j)
          sums[i][j] += x[i / 4].items[i % 4] * w[j / 4].items[j % 4];
      }
    }
  }

  template <class Visit>
  TN_INLINE void each_sum(int first_column, Visit visit) const {
    const LaneGrid lane;
    TN_UNROLL
    for (int i = 0; i < 8; ++i) {
      TN_UNROLL
      for (int j = 0; j < 4; ++j)
        visit(i / 4 * 16 + lane.row * 4 + i % 4, lane.column * 4 + j,
              sums[i][first_column / 8 + j]);
    }
  }
};

// Stands for F16 and BF16 in the operands of a TensorCore, which takes their bits as they are.
// They stay in whole registers, since the compiler would spend instructions on halves.
struct Unconverted {
  template <class Offset>
  static TN_INLINE float load_or(float /*zero*/, bool inside, const char* base, Offset at,
                                 Offset further) {
    u32 bits = 0;
    load_if(inside, bits, reinterpret_cast<const u16*>(base) + at + further);
    return float_from_bits(bits);
  }

  template <int n, bool vector, class Offset>
  static TN_INLINE void load(float* values, const char* base, Offset at, Offset step) {
    if constexpr (vector) {
      const auto pairs =
          *reinterpret_cast<const Vector<u32, n / 2>*>(reinterpret_cast<const u16*>(base) + at);
      TN_UNROLL
      for (int i = 0; i < n; ++i)
        values[i] = float_from_bits(pairs.items[i / 2] >> i % 2 * 16 & 0xffff);
    } else {
      TN_UNROLL
      for (int i = 0; i < n; ++i) values[i] = load_or(0, true, base, at, i * step);
    }
  }
};

template <class Type, int columns>
struct TensorCore {
  static constexpr int depth = 32, piece = 8;
  float sums[2][columns / 2] = {};

  template <int count>
  struct Stage {
    uint4 lines[count][depth / piece + 1];

    TN_INLINE void put(int index, int k, const float (&values)[piece]) {
      const auto pair = [&](int i) { return bits_of(values[i]) + (bits_of(values[i + 1]) << 16); };
      lines[index][k / piece] = {pair(0), pair(2), pair(4), pair(6)};
    }
    TN_INLINE void load(u32 (&fragments)[4], int index, int k) const {
      load_matrices(fragments, reinterpret_cast<const char*>(&lines[index][k / piece]));
    }
  };

  template <class Left, class Right>
  TN_INLINE void multiply(const Left& left, int row, const Right& right, int column) {
    const int lane = lane_id();
    TN_UNROLL
    for (int k = 0; k < depth; k += 16) {
      u32 x[2][4];
      TN_UNROLL
      for (int i = 0; i < 2; ++i) left.load(x[i], row + i * 16 + lane % 16, k + lane / 16 * 8);
      TN_UNROLL
      for (int j = 0; j < columns; j += 16) {
        u32 w[4];
        right.load(w, column + j + lane / 16 * 8 + lane % 8, k + lane / 8 % 2 * 8);
        TN_UNROLL
        for (int i = 0; i < 2; ++i) {
          multiply_add(Type{}, &sums[i][j / 2], x[i], w[0], w[1]);
          multiply_add(Type{}, &sums[i][j / 2 + 4], x[i], w[2], w[3]);
        }
      }
    }
  }

  template <class Visit>
  TN_INLINE void each_sum(int first_column, Visit visit) const {
    const int g = lane_id() / 4, c = lane_id() % 4;
    TN_UNROLL
    for (int i = 0; i < 2; ++i) {
      TN_UNROLL
      for (int j = 0; j < 16; ++j)
        visit(i * 16 + j / 2 % 2 * 8 + g, j / 4 * 8 + 2 * c + j % 2, sums[i][first_column / 2 + j]);
    }
  }
};

}  // namespace tenon::cuda
