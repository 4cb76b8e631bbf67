// Quantised blocks, one at a time: between GGUF's layout, panels and floats.
#pragma once

#include <tenon/types.h>

#include "plugins/cpu/weights/panels.h"

namespace tenon::cpu {

// Sizes count units.
struct BlockCodec {
  int64_t (*panel_bytes)(int64_t depth);

  // Between a panel and its first `rows` rows in GGUF's layout.
  void (*pack)(const u8* from, int64_t rows, int64_t depth, u8* panel);
  void (*unpack)(const u8* panel, int64_t rows, int64_t depth, u8* to);

  // The values of one unit.
  void (*decode)(const u8* blocks, int64_t unit, float* values);
  void (*decode_packed)(const u8* panel, int64_t depth, int64_t row, int64_t unit, float* values);
};

BlockCodec block_codec(tn_type type);

}  // namespace tenon::cpu
