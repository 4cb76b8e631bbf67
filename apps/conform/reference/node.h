// A graph's node together with its operands' values, and the functions that compute one.
#pragma once

#include <tenon/graph.h>

#include "apps/conform/reference/array.h"

namespace tenon::conform {

struct Node {
  tn_op op;
  tn_type type;
  Sizes shape;
  std::span<const tn_attr> attrs;
  std::vector<const Array*> inputs;

  const Array& input(size_t i) const { return *inputs.at(i); }
  bool has(tn_attr_tag tag) const;
  Sizes integers(tn_attr_tag tag) const;
  int64_t integer(tn_attr_tag tag) const { return integers(tag).at(0); }
  double real(tn_attr_tag tag) const;
};

// `value` as an index on an axis of `size`. Throws IndexOutOfRange.
int64_t checked_index(double value, int64_t size);

// Each gives the node's elements, which the interpreter then rounds to the node's type.
Values compute_movement(const Node& node);
Values compute_indexing(const Node& node);
Values compute_elementwise(const Node& node);
Values compute_rows(const Node& node);
Values compute_matmul(const Node& node);
Values compute_matmul_indexed(const Node& node);
Values compute_attention(const Node& node);
Values compute_rope(const Node& node);
Values compute_convolution(const Node& node);
Values compute_pooling(const Node& node);
Values compute_resize(const Node& node);

// The Array::error of the node's result.
double allowed_error(const Node& node, const Values& result);

}  // namespace tenon::conform
