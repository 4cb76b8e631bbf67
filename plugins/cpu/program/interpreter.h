// Runs a program's steps on one tile after another.
#pragma once

#include "plugins/cpu/program/access.h"
#include "plugins/cpu/program/steps.h"

namespace tenon::cpu {

// Takes the tiles of a matmul's activations. They are row-major, and start at multiples of 128.
class TileReceiver {
 public:
  virtual void receive(const Tile& tile, const float* values) const = 0;

 protected:
  ~TileReceiver() = default;
};

// What one thread brings to a program.
struct Frame {
  const Context& context;
  u8* scratch;  // of Interpreter::scratch_bytes()

  const TileReceiver* receiver = nullptr;

  // For an epilogue: each weight's products, from the first point of the region on.
  std::array<Products, 2> products{};
  int64_t pair_distance = 0;
};

class Interpreter {
 public:
  // So many floats stay in the second-level cache from one sweep to the next.
  static constexpr int64_t cached_points = 131072;

  enum class Role { alone, activation, epilogue };

  Interpreter(const sdk::Program& program, const Setup& setup, Role role);
  void resize(Symbols symbols);

  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t tile_rows() const { return tile_rows_; }
  int64_t tile_columns() const { return tile_columns_; }
  int64_t effort() const { return steps_.effort; }
  bool reduces() const { return !steps_.reductions.empty(); }

  // With reductions, `columns` must be all of them.
  void run(const Frame& frame, Range rows, Range columns) const;

  // For threads that share the columns of at most tile_rows() rows. Each has totals of its own,
  // which are merged after each sweep, and the first finishes.
  int sweep_count() const { return needs_sweeps() ? static_cast<int>(steps_.sweeps.size()) : 0; }
  int64_t totals_bytes() const { return totals_bytes_; }
  void run_sweep(const Frame& frame, int sweep, Range rows, Range columns, u8* totals) const;
  void merge_totals(int sweep, int64_t rows, u8* totals, int64_t count) const;
  void finish_rows(const Frame& frame, Range rows, u8* totals) const;

 private:
  class Execution;
  static constexpr int most_prefetched = 4;

  bool needs_sweeps() const { return reduces() && tile_columns_ < columns_; }
  void choose_tile();
  void choose_traffic();
  void* totals_of(const Step& step, u8* totals) const;

  const sdk::Program& program_;
  const Target& target_;
  Role role_;
  Steps steps_;
  std::vector<Access> accesses_;

  // From the symbols' bounds.
  int64_t capacity_ = 0;      // of a slot, in values
  int64_t row_capacity_ = 0;  // of a reduction's totals
  int64_t totals_bytes_ = 0;
  int64_t scratch_bytes_ = 0;

  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  bool column_major_ = false;
  bool unbuffered_ = false;  // every value goes from tensors through registers to tensors
  bool streaming_ = false;
  std::array<const Access*, most_prefetched> prefetched_{};
  int prefetched_count_ = 0;
};

}  // namespace tenon::cpu
