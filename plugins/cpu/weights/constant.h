// Constants. Quantised ones are kept as panels, and all others as they came.
#pragma once

#include <span>

#include "plugins/cpu/memory.h"
#include "plugins/cpu/threads/pool.h"
#include "plugins/cpu/weights/blocks.h"

namespace tenon::cpu {

class Constant {
 public:
  Constant(Pool& pool, tn_type type, std::span<const int64_t> shape, const void* data);

  // Writes the bytes that it was made from.
  void read(void* data) const;

  u8* data() const { return memory_.data(); }

  // For a quantised one. Rows and units count through all of its matrices, in row-major order.
  const u8* panel_of_row(int64_t row) const;
  void decode(int64_t unit, float* values) const;

 private:
  int64_t stored_bytes() const;

  // Calls move(panel, its offset in the original, its rows) for each.
  template <class Move>
  void for_each_panel(const Move& move) const;

  Pool& pool_;
  BlockCodec codec_{};  // empty for a plain type
  int64_t bytes_ = 0;   // of the original
  int64_t matrices_ = 1;
  int64_t rows_ = 1;   // of each matrix
  int64_t depth_ = 0;  // in units
  Memory memory_;
};

}  // namespace tenon::cpu
