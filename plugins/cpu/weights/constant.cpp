#include "plugins/cpu/weights/constant.h"

#include <numeric>

#include "common/types.h"

namespace tenon::cpu {
namespace {

// Of all but the last `skipped` axes.
int64_t count_elements(std::span<const int64_t> shape, size_t skipped = 0) {
  const auto end = shape.end() - static_cast<int64_t>(std::min(skipped, shape.size()));
  return std::accumulate(shape.begin(), end, int64_t{1}, std::multiplies());
}

}  // namespace

Constant::Constant(Pool& pool, tn_type type, std::span<const int64_t> shape, const void* data)
    : pool_(pool),
      codec_(is_quantized(type) ? block_codec(type) : BlockCodec{}),
      bytes_(bytes_of(type, count_elements(shape))),
      matrices_(count_elements(shape, 2)),
      rows_(shape.size() > 1 ? shape[shape.size() - 2] : 1),
      depth_(shape.empty() ? 0 : shape.back() / unit_size),
      memory_(stored_bytes()) {
  if (codec_.pack == nullptr) {
    copy_bytes(pool, memory_.data(), data, bytes_);
    return;
  }
  for_each_panel([&](u8* panel, int64_t offset, int64_t rows) {
    codec_.pack(static_cast<const u8*>(data) + offset, rows, depth_, panel);
  });
}

void Constant::read(void* data) const {
  if (codec_.pack == nullptr) return copy_bytes(pool_, data, memory_.data(), bytes_);
  for_each_panel([&](const u8* panel, int64_t offset, int64_t rows) {
    codec_.unpack(panel, rows, depth_, static_cast<u8*>(data) + offset);
  });
}

const u8* Constant::panel_of_row(int64_t row) const {
  const int64_t panel = row / rows_ * divide_up(rows_, panel_width) + row % rows_ / panel_width;
  return data() + panel * codec_.panel_bytes(depth_);
}

void Constant::decode(int64_t unit, float* values) const {
  const int64_t row = unit / depth_;
  codec_.decode_packed(panel_of_row(row), depth_, row % rows_ % panel_width, unit % depth_, values);
}

int64_t Constant::stored_bytes() const {
  if (codec_.pack == nullptr) return bytes_;
  return matrices_ * divide_up(rows_, panel_width) * codec_.panel_bytes(depth_);
}

template <class Move>
void Constant::for_each_panel(const Move& move) const {
  if (bytes_ == 0) return;
  const int64_t panels = divide_up(rows_, panel_width);
  const int64_t row_bytes = bytes_ / (matrices_ * rows_);
  pool_.run(matrices_ * panels, [&](int64_t task, int /*thread*/) {
    const Range rows = Range{task / panels * rows_, rows_}.piece(task % panels, panel_width);
    move(data() + task * codec_.panel_bytes(depth_), rows.first * row_bytes, rows.count);
  });
}

}  // namespace tenon::cpu
