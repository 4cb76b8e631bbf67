#include "apps/conform/reference/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "common/types.h"

namespace tenon::conform {
namespace {

double saturate(double x, double low, double high) {
  return std::isnan(x) ? 0 : std::clamp(std::trunc(x), low, high);
}

template <class Stored, class Convert>
Bytes encode_as(const Values& values, Convert convert) {
  Bytes bytes(values.size() * sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(convert(values[i]));
    std::memcpy(&bytes[i * sizeof stored], &stored, sizeof stored);
  }
  return bytes;
}

template <class Stored, class Convert>
Values decode_as(std::span<const uint8_t> bytes, Convert convert) {
  Values values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    values[i] = static_cast<double>(convert(stored));
  }
  return values;
}

template <class F>
Values decode_blocks(std::span<const uint8_t> bytes) {
  Values values(bytes.size() / blocks::block_bytes<F> * F::size);
  for (size_t first = 0; first < values.size(); first += F::size) {
    const uint8_t* block = &bytes[first / F::size * blocks::block_bytes<F>];
    const auto header = blocks::read_header<F>(block);
    for (int i = 0; i < F::size; ++i) {
      values[first + i] = blocks::value_of<F>(header, i, blocks::read_code<F>(block, i));
    }
  }
  return values;
}

}  // namespace

int64_t product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

std::string shape_text(const Sizes& shape) {
  std::string text;
  for (const int64_t size : shape) {
    text += (text.empty() ? "" : ",") + (size < 0 ? "n" : std::to_string(size));
  }
  return "[" + text + "]";
}

Sizes row_major_strides(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Sizes broadcast_strides(const Sizes& shape, const Sizes& target) {
  const Sizes own = row_major_strides(shape);
  Sizes strides(target.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) strides[target.size() - shape.size() + axis] = own[axis];
  }
  return strides;
}

Sizes window_offsets(const Sizes& shape, const Sizes& strides, int64_t start) {
  Sizes offsets{start};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Sizes finer(offsets.size() * shape[axis]);
    auto next = finer.begin();
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) *next++ = offset + i * strides[axis];
    }
    offsets = std::move(finer);
  }
  return offsets;
}

// A few columns at a time, since a transpose of a large matrix would otherwise miss every cache.
Values read_window(const Array& x, const Sizes& shape, const Sizes& strides, int64_t start) {
  if (shape.empty()) return {x.values.at(start)};
  constexpr int64_t together = 64;
  const int64_t columns = shape.back();
  const Sizes rows = window_offsets({shape.begin(), shape.end() - 1}, strides, start);
  Values values(product(shape));
  for (int64_t first = 0; first < columns; first += together) {
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      for (int64_t column = first; column < std::min(columns, first + together); ++column)
        values[row * columns + column] =
            x.values.at(rows[row] + column * strides[shape.size() - 1]);
    }
  }
  return values;
}

Values broadcast_values(const Array& x, const Sizes& target) {
  if (x.shape == target) return x.values;
  return read_window(x, target, broadcast_strides(x.shape, target));
}

double root_mean_square(std::span<const double> values) {
  double squares = 0;
  int64_t count = 0;
  for (const double x : values) {
    if (!std::isfinite(x)) continue;
    squares += x * x;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / static_cast<double>(count));
}

double round_to(tn_type type, double x) {
  switch (type) {
    case TN_F32:
      return static_cast<float>(x);
    case TN_F16:
      return from_f16(to_f16(static_cast<float>(x)));
    case TN_BF16:
      return from_bf16(to_bf16(static_cast<float>(x)));
    case TN_I8:
      return saturate(x, -128, 127);
    case TN_U8:
      return saturate(x, 0, 255);
    case TN_I32:
      return saturate(x, -0x1p31, 0x1p31 - 1);
    case TN_I64:
      return saturate(x, -0x1p63, 0x1p63);
    case TN_BOOL:
      return x != 0 ? 1 : 0;
    default:
      return x;
  }
}

double wrap_to(tn_type type, int64_t x) {
  switch (type) {
    case TN_I8:
      return static_cast<int8_t>(x);
    case TN_U8:
      return static_cast<uint8_t>(x);
    case TN_I32:
      return static_cast<int32_t>(x);
    default:
      return round_to(type, static_cast<double>(x));
  }
}

Bytes encode(tn_type type, const Values& values) {
  switch (type) {
    case TN_F32:
      return encode_as<float>(values, std::identity());
    case TN_F16:
      return encode_as<u16>(values, to_f16);
    case TN_BF16:
      return encode_as<u16>(values, to_bf16);
    case TN_I8:
      return encode_as<int8_t>(values, std::identity());
    case TN_I32:
      return encode_as<int32_t>(values, std::identity());
    case TN_I64:
      return encode_as<int64_t>(values, std::identity());
    default:
      return encode_as<uint8_t>(values, std::identity());
  }
}

Values decode(tn_type type, std::span<const uint8_t> bytes) {
  switch (type) {
    case TN_F32:
      return decode_as<float>(bytes, std::identity());
    case TN_F16:
      return decode_as<u16>(bytes, from_f16);
    case TN_BF16:
      return decode_as<u16>(bytes, from_bf16);
    case TN_I8:
      return decode_as<int8_t>(bytes, std::identity());
    case TN_U8:
      return decode_as<uint8_t>(bytes, std::identity());
    case TN_I32:
      return decode_as<int32_t>(bytes, std::identity());
    case TN_I64:
      return decode_as<int64_t>(bytes, std::identity());
    case TN_BOOL:
      return decode_as<uint8_t>(bytes, [](uint8_t byte) { return byte != 0; });
    default:
      return visit_format(type,
                          [&](auto format) { return decode_blocks<decltype(format)>(bytes); });
  }
}

}  // namespace tenon::conform
