// Loads, stores and positions: between a program's tiles and tensors of any type and layout.
#pragma once

#include "plugins/cpu/context.h"
#include "plugins/cpu/program/walk.h"

namespace tenon::cpu {

// The ways in which a value can change. It is worked out only once along the others.
enum Extent : u8 { uniform = 0, by_row = 1, by_column = 2, by_point = by_row | by_column };

// A rectangle of a program's points, whose values lie densely, line after line. A line is a row, or
// in a column-major tile a column.
struct Tile {
  Range rows;
  Range columns;
  bool column_major = false;

  // Shorter lines are quicker copied side by side than followed one by one.
  static constexpr int64_t shortest_line = 32;

  int64_t size() const { return rows.count * columns.count; }
  bool has_long_lines() const { return along().count >= shortest_line || lines().count == 1; }
  Extent by_line() const { return column_major ? by_column : by_row; }
  Range lines() const { return column_major ? columns : rows; }
  Range along() const { return column_major ? rows : columns; }
};

class Access {
 public:
  Access(const sdk::Program& program, const sdk::Instruction& instruction, const Setup& setup);
  void resize(Symbols symbols);

  // The index of an indexed access, for each row, each column or each point of the tile.
  struct Index {
    Operand values;
    Extent extent = by_point;
  };

  // Each of the arrays has room for a tile of 8-byte values.
  struct Workspace {
    int64_t* line_starts;
    int64_t* offsets;
    void* staging;
  };

  struct Request {
    const Context& context;
    const Workspace& workspace;
    const Tile& tile;
    Index index;
  };

  // The tile's values, which go to `buffer` unless they may be and can be used where they are.
  Operand load(const Request& request, void* buffer, bool may_borrow) const;
  void store(const Request& request, const void* values) const;

  // Where the tile's floats are in the tensor, if each line is one run. It may fill `starts`.
  bool find_place(const Request& request, int64_t* starts, Place& place) const;
  bool lies_in_lines(bool column_major) const;  // whichever the tile
  void load_guarded(const Request& request, const int64_t* guards, float* values) const;
  void list_positions(const Request& request, int64_t* positions) const;

  // Whether it covers more memory than a core's caches hold, in runs that can be fetched ahead.
  bool is_worth_prefetching() const { return worth_prefetching_; }
  Upcoming upcoming(const Context& context, const Tile& tile) const;
  int64_t upcoming_bytes_per_point() const {
    return std::abs((fetches_along_columns() ? columns_ : rows_).stride()) * element_bytes_;
  }

  // Whether neighbouring columns, or neighbouring rows, are neighbours in memory.
  bool runs_along_columns() const {
    return columns_.stride() == 1 && (columns_.run_length() >= shortest_run || !runs_along_rows());
  }
  bool runs_along_rows() const { return rows_.stride() == 1; }

  // Whether a tile needs a list of its columns' offsets, which its rows can share.
  bool lists_columns() const {
    return !columns_.has_one_run() && columns_.run_length() < 2 * shortest_run;
  }

  // The elements from the first that it may meet to the last.
  int64_t extent() const {
    return rows_.extent() + columns_.extent() + 1 + index_stride_ * index_limit_;
  }
  int64_t element_bytes() const { return element_bytes_; }

 private:
  // Shorter runs are quicker element by element.
  static constexpr int64_t shortest_run = 6;

  bool fetches_along_columns() const { return runs_along_columns() || !runs_along_rows(); }
  bool indexed() const { return instruction_.args[0] != sdk::no_register; }
  const Walk& lines(const Tile& tile) const { return tile.column_major ? columns_ : rows_; }
  const Walk& along(const Tile& tile) const { return tile.column_major ? rows_ : columns_; }

  enum class Pattern { whole, runs, across, scattered, refused };
  Pattern prepare(const Request& request) const;
  bool list_starts(const Request& request, int64_t base, int64_t* starts) const;
  bool index_varies_along(const Request& request) const;
  bool is_indexed_by_points(const Request& request) const;
  bool check_index(const Request& request) const;
  template <class Visit>
  void for_each_run(const Request& request, Visit visit) const;
  void list_offsets(const Request& request) const;
  template <class Visit>
  void for_each_point(const Request& request, Visit visit) const;
  template <class Visit>
  void for_each_crossing(const Request& request, Visit visit) const;

  void read_run(const Context& context, int64_t offset, int64_t count, void* to) const;
  void decode_unit(const Context& context, int64_t unit, float* values) const;
  void gather(const Request& request, void* to) const;

  const sdk::Program& program_;
  const sdk::Instruction& instruction_;
  const sdk::Storage* storage_ = nullptr;  // none for a position
  const MoveKernels& kernels_;
  MoveKernels::OfType moves_{};                           // for a plain type
  void (*decode_)(const u8*, int64_t, float*) = nullptr;  // for a quantised one
  int64_t element_bytes_ = 0;                             // 0 if quantised
  int64_t value_bytes_ = 0;
  std::optional<Place::Form> form_;  // for a float type

  Walk rows_;
  Walk columns_;
  int64_t offset_ = 0;
  int64_t index_stride_ = 0;
  int64_t index_limit_ = 0;
  bool worth_prefetching_ = false;
};

// Whether a register of this type holds int64_t, not floats.
constexpr bool holds_integers(tn_type type) {
  return type == TN_BOOL || type == TN_I8 || type == TN_U8 || type == TN_I32 || type == TN_I64;
}

}  // namespace tenon::cpu
