// Ops that make, move or convert elements without arithmetic on them.
#include <utility>

#include "apps/conform/reference/node.h"
#include "common/types.h"

namespace tenon::conform {
namespace {

// An array as [outer, size, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Sizes& shape, int64_t axis)
      : outer(product(std::span(shape).first(axis))),
        size(shape[axis]),
        inner(product(std::span(shape).subspan(axis + 1))) {}
  int64_t outer, size, inner;
};

double convert(tn_type from, tn_type to, double x) {
  return is_integer(from) ? wrap_to(to, static_cast<int64_t>(x)) : x;
}

void write_window(Values& to, const Sizes& offsets, const Values& from) {
  for (size_t i = 0; i < from.size(); ++i) to.at(offsets[i]) = from[i];
}

Values converted(const Array& x, const Sizes& shape, tn_type type) {
  Values values = broadcast_values(x, shape);
  for (double& value : values) value = convert(x.type, type, value);
  return values;
}

Values counted(const Node& node) {
  const double start = node.real(TN_ATTR_VALUE);
  const double step = node.real(TN_ATTR_SCALE);
  Values values(product(node.shape));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = convert(node.type, node.type, start + static_cast<double>(i) * step);
  }
  return values;
}

Values permuted(const Node& node) {
  const Sizes own = row_major_strides(node.input(0).shape);
  Sizes strides;
  for (const int64_t axis : node.integers(TN_ATTR_AXES)) strides.push_back(own[axis]);
  return read_window(node.input(0), node.shape, strides);
}

int64_t offset_of(const Sizes& index, const Sizes& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

Values sliced(const Node& node) {
  Sizes strides = row_major_strides(node.input(0).shape);
  const int64_t start = offset_of(node.integers(TN_ATTR_STARTS), strides);
  const Sizes steps = node.integers(TN_ATTR_STRIDES);
  for (size_t axis = 0; axis < steps.size(); ++axis) strides[axis] *= steps[axis];
  return read_window(node.input(0), node.shape, strides, start);
}

Values concatenated(const Node& node) {
  const int64_t axis = node.integer(TN_ATTR_AXIS);
  const Sizes strides = row_major_strides(node.shape);
  Values values(product(node.shape));
  int64_t start = 0;
  for (const Array* part : node.inputs) {
    write_window(values, window_offsets(part->shape, strides, start), part->values);
    start += part->shape[axis] * strides[axis];
  }
  return values;
}

Values padded(const Node& node) {
  const Sizes strides = row_major_strides(node.shape);
  const int64_t start = offset_of(node.integers(TN_ATTR_STARTS), strides);
  Values values(product(node.shape), node.real(TN_ATTR_VALUE));
  write_window(values, window_offsets(node.input(0).shape, strides, start), node.input(0).values);
  return values;
}

// Each axis becomes two: the copy, which has stride 0, and the place within it.
Values repeated(const Node& node) {
  const Array& x = node.input(0);
  if (x.values.empty()) return {};
  const Sizes own = row_major_strides(x.shape);
  Sizes shape;
  Sizes strides;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    shape.insert(shape.end(), {node.shape[axis] / x.shape[axis], x.shape[axis]});
    strides.insert(strides.end(), {0, own[axis]});
  }
  return read_window(x, shape, strides);
}

Values gathered(const Node& node) {
  const Array& table = node.input(0);
  const AroundAxis around(table.shape, node.integer(TN_ATTR_AXIS));
  Values values;
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (const double index : node.input(1).values) {
      const int64_t row = outer * around.size + checked_index(index, around.size);
      const auto first = table.values.begin() + row * around.inner;
      values.insert(values.end(), first, first + around.inner);
    }
  }
  return values;
}

// For each element of an array of `shape`, its place in input 0, with input 1's index on the axis.
Sizes offsets_along(const Node& node, const Sizes& shape) {
  const Array& x = node.input(0);
  const int64_t axis = node.integer(TN_ATTR_AXIS);
  Sizes strides = broadcast_strides(x.shape, shape);
  const int64_t step = std::exchange(strides[axis], 0);
  Sizes offsets = window_offsets(shape, strides);
  const Values indices = broadcast_values(node.input(1), shape);
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] += checked_index(indices[i], x.shape[axis]) * step;
  }
  return offsets;
}

Values gathered_along(const Node& node) {
  Values values;
  for (const int64_t at : offsets_along(node, node.shape)) {
    values.push_back(node.input(0).values.at(at));
  }
  return values;
}

Values scattered(const Node& node) {
  const Array& updates = node.input(2);
  const bool accumulate = node.integer(TN_ATTR_ACCUMULATE) != 0;
  const Sizes offsets = offsets_along(node, updates.shape);
  Values values = node.input(0).values;
  for (size_t i = 0; i < offsets.size(); ++i) {
    double& value = values.at(offsets[i]);
    value = convert(node.type, node.type, updates.values[i] + (accumulate ? value : 0));
  }
  return values;
}

Values with_rows(const Node& node) {
  const AroundAxis around(node.shape, 0);
  const Values& indices = node.input(1).values;
  const Values rows = converted(node.input(2), node.input(2).shape, node.type);
  Values values = node.input(0).values;
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t row = checked_index(indices[i], around.size);
    for (int64_t j = 0; j < around.inner; ++j) {
      values[row * around.inner + j] = rows.at(i * around.inner + j);
    }
  }
  return values;
}

Values assigned(const Node& node) {
  const Array& value = node.input(1);
  if (!node.has(TN_ATTR_STRIDES)) return converted(value, node.shape, node.type);
  Values values = node.input(0).values;
  const Sizes offsets =
      window_offsets(value.shape, node.integers(TN_ATTR_STRIDES), node.integer(TN_ATTR_OFFSET));
  write_window(values, offsets, converted(value, value.shape, node.type));
  return values;
}

}  // namespace

Values compute_movement(const Node& node) {
  switch (node.op) {
    case TN_OP_FILL: {
      Values values(product(node.shape), node.real(TN_ATTR_VALUE));
      return values;
    }
    case TN_OP_ARANGE:
      return counted(node);
    case TN_OP_RESHAPE:
    case TN_OP_CONTIGUOUS:
      return node.input(0).values;
    case TN_OP_PERMUTE:
      return permuted(node);
    case TN_OP_SLICE:
      return sliced(node);
    case TN_OP_VIEW:
      return read_window(node.input(0), node.shape, node.integers(TN_ATTR_STRIDES),
                         node.integer(TN_ATTR_OFFSET));
    case TN_OP_BROADCAST:
    case TN_OP_CAST:
      return converted(node.input(0), node.shape, node.type);
    case TN_OP_CONCAT:
      return concatenated(node);
    case TN_OP_PAD:
      return padded(node);
    case TN_OP_REPEAT:
      return repeated(node);
    default:
      fail(TN_INTERNAL_ERROR, "the reference has no op ", node.op);
  }
}

Values compute_indexing(const Node& node) {
  switch (node.op) {
    case TN_OP_GATHER:
      return gathered(node);
    case TN_OP_GATHER_ALONG:
      return gathered_along(node);
    case TN_OP_SCATTER:
      return scattered(node);
    case TN_OP_WRITE_ROWS:
      return with_rows(node);
    case TN_OP_ASSIGN:
      return assigned(node);
    default:
      fail(TN_INTERNAL_ERROR, "the reference has no op ", node.op);
  }
}

}  // namespace tenon::conform
