#include "apps/tools/weights/source.h"

#include <fmt/format.h>

#include <cstring>

namespace tenon::tools {

Extent::Extent(const tn::Shape& shape) {
  for (const int64_t dim : shape) {
    matrices *= rows;
    rows = columns;
    columns = dim;
  }
}

Source::Source(const tn::FileTensor& tensor)
    : name(tensor.name),
      type(tensor.type),
      type_name(tensor.type_name),
      shape(tensor.dims().begin(), tensor.dims().end()),
      data(static_cast<const char*>(tensor.data)),
      bytes(tensor.bytes) {}

Source::Source(std::string own_name, tn::Type own_type, tn::Shape own_shape, const void* elements)
    : name(std::move(own_name)),
      type(own_type),
      type_name(tn::type_name(type)),
      shape(std::move(own_shape)),
      data(static_cast<const char*>(elements)),
      bytes(tn::type_bytes(type, shape)) {}

Source Source::transposed() const {
  Source result = *this;
  if (shape.size() != 2) return result;
  std::swap(result.shape[0], result.shape[1]);
  result.transposed_ = !transposed_;
  return result;
}

Source Source::interleaved(int64_t head_size) const {
  Source result = *this;
  result.head_size_ = head_size;
  return result;
}

uint64_t Source::row_bytes() const {
  const Extent extent(shape);
  return bytes == 0 ? 0 : bytes / (extent.matrices * extent.rows);
}

int64_t Source::stored_row(int64_t row) const {
  if (head_size_ == 0) return row;
  const int64_t inside = row % head_size_;
  return row - inside + inside / 2 + inside % 2 * (head_size_ / 2);
}

const char* Source::rows(int64_t first, int64_t count, std::vector<char>& scratch) const {
  const uint64_t length = row_bytes();
  const char* start = data + first * length;
  const uint64_t element = tn::block_bytes(type);
  const bool is_aligned = !tn::is_float(type) || reinterpret_cast<uintptr_t>(start) % element == 0;
  if (!transposed_ && head_size_ == 0 && is_aligned) return start;

  scratch.resize(count * length);
  if (transposed_) {
    constexpr int64_t tile = 16;  // rows, which then share the cache lines that they read
    for (int64_t top = 0; top < count; top += tile) {
      for (int64_t column = 0; column < shape[1]; ++column) {
        for (int64_t row = top; row < std::min(top + tile, count); ++row) {
          std::memcpy(&scratch[row * length + column * element],
                      data + (column * shape[0] + first + row) * element, element);
        }
      }
    }
  } else {
    // A bias has one element for each of its matrix's rows.
    const uint64_t unit = shape.size() == 1 && head_size_ != 0 ? element : length;
    for (uint64_t at = 0; at < scratch.size(); at += unit) {
      std::memcpy(&scratch[at], data + stored_row(first + static_cast<int64_t>(at / unit)) * unit,
                  unit);
    }
  }
  return scratch.data();
}

std::string shape_text(const tn::Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace tenon::tools
