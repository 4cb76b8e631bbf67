// Index maps: what is left of views once they are folded.
#pragma once

#include <optional>
#include <vector>

#include "common/size.h"

namespace tenon::sdk {

// A place in Schedule::storages.
using StorageId = int;
constexpr StorageId no_storage = -1;

// Some of a shape's axes, in any order.
using AxisList = SmallVector<int64_t, 8>;

// Maps a point to offset + sum(point[axis] * strides[axis]), in elements. A stride is 0 where a
// value is broadcast, and may be negative.
struct Layout {
  Shape strides;
  Size offset;

  static Layout contiguous(const Shape& shape) { return {contiguous_strides(shape), 0}; }
  friend bool operator==(const Layout&, const Layout&) = default;
};

// A tensor as a window on the row-major elements of a storage.
struct View {
  StorageId storage = no_storage;
  Shape shape;
  Layout layout;

  friend bool operator==(const View&, const View&) = default;
};

// Whether the layout visits consecutive elements when `shape` is walked in row-major order.
bool is_contiguous(const Shape& shape, const Layout& layout);

// The same elements in the same order under another shape, if strides can say so.
std::optional<Layout> reshaped(const Shape& from, const Layout& layout, const Shape& to);

// Axis i of the result is axis order[i] of the argument.
Shape permuted(const Shape& sizes, std::span<const int64_t> order);
View permuted(const View& view, std::span<const int64_t> order);

View with_axis_last(const View& view, size_t axis);
View broadcast_to(const View& view, const Shape& shape);
View narrowed(View view, size_t axis, const Size& start, const Size& count);
View flipped(View view, size_t axis);

// Replaces `axis` by several whose sizes multiply to its own.
View with_axis_split(View view, size_t axis, const Shape& sizes);

// Adds axes that the view does not depend on, in front of `axis`.
View with_axes_inserted(View view, size_t axis, const Shape& sizes);

}  // namespace tenon::sdk
