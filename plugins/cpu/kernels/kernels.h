// The inner loops, which are compiled once for each instruction set. All else is portable code that
// reaches them through a Target.
#pragma once

#include <tenon/op_codes.h>
#include <tenon/types.h>

#include <string>

#include "plugins/cpu/kernels/links.h"
#include "plugins/cpu/kernels/prefetch.h"
#include "plugins/cpu/weights/panels.h"

namespace tenon::cpu {

// The floats in the widest vector. Buffers of the plugin's own are padded to a multiple of it.
constexpr int64_t widest_lanes = 16;

// An array of floats or of int64_t. A splat holds just `widest_lanes` equal elements, which stand
// for any number of them.
class Operand {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Operand(const void* data = nullptr, bool splat = false)
      : word_(reinterpret_cast<uintptr_t>(data) + splat) {}

  const void* data() const { return reinterpret_cast<const void*>(word_ & ~uintptr_t{1}); }
  bool splat() const { return (word_ & 1) != 0; }

 private:
  // One word: copying two that were just stored apart would stall until a tile's stores are done.
  uintptr_t word_;
};

// Elementwise work on padded arrays. A float result may overwrite a float operand.
struct MapKernels {
  using Map = void (*)(const Operand* operands, void* result, int64_t count);

  Map (*apply)(tn_op op, bool integers);
  Map (*cast)(bool from_integers, tn_type to);
};

// Between tensors, which have no padding, and arrays of floats or of int64_t.
struct MoveKernels {
  using Convert = void (*)(const void* from, void* to, int64_t count);

  // Element i of line j, which starts `starts[j]` elements into the tensor, is tile[i * stride +
  // j].
  struct Lines {
    const int64_t* starts;
    int64_t count;
    int64_t length;
    int64_t stride;
  };

  struct OfType {
    Convert read;
    Convert read_alternate;  // every other element; float types only
    Convert read_backwards;  // from the element given down; likewise
    Convert write;
    void (*read_across)(const void* tensor, const Lines& lines, float* tile);  // float types only
    void (*write_across)(const float* tile, const Lines& lines, void* tensor);
  };

  OfType (*of_type)(tn_type type);

  // Element i of line j is `offsets[i]` from the line's start, and goes to tile[j * length + i].
  // Fails unless each vector's worth lies within one vector, as in pairs or an enlarged image.
  bool (*shuffle_floats)(const Place& tensor, int64_t lines, const int64_t* offsets, int64_t length,
                         float* tile);
  void (*fill_floats)(float value, float* to, int64_t count);
  void (*scale_floats)(const float* from, float factor, float* to, int64_t count);
  void (*count_from)(int64_t first, int64_t step, int64_t* to, int64_t count);
  bool (*all_below)(const int64_t* indices, int64_t count, int64_t limit);  // and not negative
  void (*finish_streams)();
};

// Where products go. Each row has room for whole panels.
struct Products {
  float* data;
  int64_t stride;
};

struct ReductionKernels {
  // Folds a tile into one total for each of its rows: a double, or an int64_t for integers.
  using Fold = void (*)(const Place& tile, int64_t rows, int64_t columns, void* totals);

  Fold (*fold)(tn_op op, bool integers, bool column_major);
  Fold (*merge)(tn_op op, bool integers);  // for a column-major tile of other totals

  // Result i of a line folds the values i + tap, for each tap, times its weight if there are any.
  struct Stencil {
    Place values;
    int64_t lines;
    int64_t length;
    std::span<const int64_t> taps;
    const float* weights;
    Products results;
  };
  using FoldTaps = void (*)(const Stencil& stencil);
  FoldTaps (*fold_taps)(tn_op op);

  void (*running_sums)(const float* values, float* sums, int64_t count);
};

// Rows of activations, stored as [chunk of the depth][row][element], so that a kernel finds
// neighbouring rows at a constant distance.
struct FloatRows {
  static constexpr int64_t chunk_length = 128;
  static constexpr int64_t row_pitch = chunk_length + widest_lanes;  // spreads rows over cache sets

  float* data;
  int64_t capacity;  // in rows

  float* at(int64_t row, int64_t index) const {
    return data + (index / chunk_length * capacity + row) * row_pitch + index % chunk_length;
  }
  static constexpr int64_t bytes(int64_t rows, int64_t depth) {
    return divide_up(depth, chunk_length) * rows * row_pitch * int64_t{sizeof(float)};
  }
};

// F32 activations that are used where they are, such as the windows of a convolution. Element k of
// row r is data[row_offsets[r] + depth_offsets[k]], and most neighbouring rows are `step` apart.
struct WindowRows {
  static constexpr int64_t largest_step = 2;

  const float* data;
  const int64_t* row_offsets;
  const int64_t* depth_offsets;
  int64_t step;
};

// Weights [columns, depth] of a float type. Several matrices, such as the heads of a cache, lie
// side by side: along the contiguous axis each one follows the last.
struct FloatMatrices {
  const void* data;
  int64_t columns;
  int64_t depth;
  int64_t column_stride;
  int64_t depth_stride;
  int64_t count = 1;
  int64_t matrix_stride = 0;

  template <class T>
  const T* at(int64_t column, int64_t index) const {
    return static_cast<const T*>(data) + column * column_stride + index * depth_stride;
  }
};

// Up to this many rows read float weights where they are.
constexpr int few_float_rows = 16;

// For rows of attention so far: their weights are exp(score - largest), and sum to the totals.
struct Softmaxes {
  static constexpr int64_t most_rows = 6 * widest_lanes;

  float largest[most_rows];
  float totals[most_rows];
};

struct DenseKernels {
  // Sets, or with `accumulate` adds to, products[row][column] the dot product of the two. Each
  // matrix has the next `rows` rows.
  using Multiply = void (*)(FloatRows activations, int64_t rows, const FloatMatrices& weights,
                            Products products, bool accumulate);

  using MultiplyWindows = void (*)(const WindowRows& activations, int64_t rows,
                                   const FloatMatrices& weights, Products products);

  Multiply (*multiply)(tn_type weights);
  MultiplyWindows (*multiply_windows)(tn_type weights);

  // Turns a chunk of scores into weights, and brings the sums so far to the same scale.
  void (*weigh)(FloatRows scores, int64_t keys, Softmaxes& softmaxes, Products sums);
};

// A unit of activations, rounded to bytes.
struct ByteUnit {
  int8_t levels[unit_size];
  float scale;

  // For each group of the weights: the sum of its values if the weights have a minimum, and
  // otherwise the sum of its levels times minus the weights' zero.
  union Correction {
    float value_sum;
    int32_t bias;
  } corrections[2];
};

// An outlier coarsens its whole unit, which models such as GPT-2 do not bear. So a unit with a far
// larger scale than its neighbours is `refined`: what rounding left of it is multiplied as well.
struct ByteChunk {
  ByteUnit units[chunk_units];
  u32 refined;  // a bit for each unit
};

// As FloatRows. After each chunk of all the rows come its remainders, which are zero unless
// refined.
struct ByteRows {
  static constexpr int64_t chunk_length = chunk_units * unit_size;

  ByteChunk* data;
  int64_t capacity;

  ByteRows from(int64_t row, int64_t index) const {
    return {data + index / chunk_length * 2 * capacity + row, capacity};
  }
  ByteChunk* remainders() const { return data + capacity; }
  static constexpr int64_t bytes(int64_t rows, int64_t depth) {
    return rows *
           round_up(divide_up(depth, chunk_length) * 2 * int64_t{sizeof(ByteChunk)}, cache_line);
  }
};

// What a ByteUnit's corrections depend on.
struct Rounding {
  int group = 0;
  int zero = 0;
  bool has_min = false;

  friend bool operator==(const Rounding&, const Rounding&) = default;
};

struct QuantizedKernels {
  struct OfType {
    Rounding rounding;

    // Sets the products with `panel_count` neighbouring panels, each `units` deep.
    void (*multiply)(ByteRows activations, int64_t rows, const u8* panels, int64_t panel_count,
                     int64_t units, Products products);
  };

  OfType (*of_type)(tn_type weights);

  // Sets some units of the first chunk of the first row. A chunk's units must come in order.
  void (*round)(const float* values, Range units, Rounding rounding, ByteRows rounded);
};

// Rows of activations, rounded to BF16 and stored as [step of the depth][row][element]. The last
// step is padded with zeros.
struct PairRows {
  static constexpr int64_t step_length = cache_line / 2;

  // Kernels read and write whole groups of so many rows, whatever lies beyond the last.
  static constexpr int64_t group = 16;

  u16* data;
  int64_t capacity;

  PairRows from(int64_t row, int64_t index) const {
    return {data + (index / step_length * capacity + row) * step_length + index % step_length,
            capacity};
  }
  static constexpr int64_t bytes(int64_t rows, int64_t depth) {
    return rows * divide_up(depth, step_length) * cache_line;
  }
};

// For processors that multiply pairs of BF16 faster than anything else.
struct PairKernels {
  struct OfType {
    // Sets the products. Of quantised weights, `data` is the first panel, and strides are unused.
    void (*multiply)(PairRows activations, int64_t rows, const FloatMatrices& weights,
                     Products products);
    int64_t fewest_rows;  // that repay unpacking the weights
  };

  OfType (*of_type)(tn_type weights);  // zeros for a type that would never gain

  // From the start of a step of the first row.
  void (*round)(const float* values, int64_t count, PairRows rounded);
};

struct EncodeKernels {
  // One block, in GGUF's layout. `importance` may be null.
  using Encode = void (*)(const float* values, const float* importance, u8* block);

  Encode (*encoder)(tn_type type);
};

struct Target {
  const char* name;
  bool supported;  // by this CPU
  const MapKernels& maps;
  const ChainKernels& chains;
  const MoveKernels& moves;
  const ReductionKernels& reductions;
  const DenseKernels& dense;
  const EncodeKernels& encode;
  const QuantizedKernels& quantized;
  const PairKernels* pairs = nullptr;
  bool (*ask_system)() = nullptr;  // for leave to use the target's registers
};

// Looking at it changes nothing in the process.
const Target& best_target();

// The target with this name, or for an empty one the best, ready to run. Throws if it cannot.
const Target& open_target(const std::string& name);

}  // namespace tenon::cpu
