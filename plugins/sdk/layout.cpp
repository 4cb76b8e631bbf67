#include "plugins/sdk/layout.h"

#include <algorithm>

namespace tenon::sdk {

bool is_contiguous(const Shape& shape, const Layout& layout) {
  Size expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && layout.strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

std::optional<Layout> reshaped(const Shape& from, const Layout& layout, const Shape& to) {
  if (from == to) return layout;
  Layout result{Shape(to.size(), 0), layout.offset};
  if (product(from) == 0) return result;

  // Walks both shapes from the innermost axis. `left` elements, `stride` apart, are on offer.
  size_t next = from.size();
  Size left = 1;
  Size stride = 0;
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    std::optional<Size> rest;
    while (!(rest = left.divided_by(to[axis]))) {
      if (next == 0) return std::nullopt;
      if (from[--next] == 1) continue;
      if (left == 1) stride = layout.strides[next];
      if (layout.strides[next] != stride * left) return std::nullopt;
      left *= from[next];
    }
    result.strides[axis] = stride;
    stride *= to[axis];
    left = *rest;
  }
  return result;
}

Shape permuted(const Shape& sizes, std::span<const int64_t> order) {
  Shape result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(sizes[axis]);
  return result;
}

View permuted(const View& view, std::span<const int64_t> order) {
  return {view.storage,
          permuted(view.shape, order),
          {permuted(view.layout.strides, order), view.layout.offset}};
}

View with_axis_last(const View& view, size_t axis) {
  View result = view;
  for (Shape* sizes : {&result.shape, &result.layout.strides}) {
    std::rotate(sizes->begin() + axis, sizes->begin() + axis + 1, sizes->end());
  }
  return result;
}

View broadcast_to(const View& view, const Shape& shape) {
  View result{view.storage, shape, {Shape(shape.size(), 0), view.layout.offset}};
  const size_t added = shape.size() - view.shape.size();
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1) result.layout.strides[added + axis] = view.layout.strides[axis];
  }
  return result;
}

View narrowed(View view, size_t axis, const Size& start, const Size& count) {
  view.layout.offset += start * view.layout.strides[axis];
  view.shape[axis] = count;
  return view;
}

View flipped(View view, size_t axis) {
  Size& stride = view.layout.strides[axis];
  view.layout.offset += (view.shape[axis] - 1) * stride;
  stride = -stride;
  return view;
}

View with_axis_split(View view, size_t axis, const Shape& sizes) {
  Shape strides = contiguous_strides(sizes);
  for (Size& stride : strides) stride *= view.layout.strides[axis];
  Shape& all_strides = view.layout.strides;
  view.shape.insert(view.shape.erase(view.shape.begin() + axis), sizes.begin(), sizes.end());
  all_strides.insert(all_strides.erase(all_strides.begin() + axis), strides.begin(), strides.end());
  return view;
}

View with_axes_inserted(View view, size_t axis, const Shape& sizes) {
  view.shape.insert(view.shape.begin() + axis, sizes.begin(), sizes.end());
  view.layout.strides.insert(view.layout.strides.begin() + axis, sizes.size(), 0);
  return view;
}

}  // namespace tenon::sdk
