// What the ops are written with: the boundary of a building call, new nodes, and common rules.
#pragma once

#include "core/graph/graph.h"

namespace tenon::core {

using Operands = std::span<tn_value* const>;

namespace detail {

tn_graph* graph_of(Operands operands);
void check_operands(const tn_graph& graph, Operands operands);
void record_exception(tn_graph* graph, const char* call, Operands operands) noexcept;

}  // namespace detail

// Runs the body of a building call once its operands are known to be usable. A failure goes into
// the graph, with the op's name and its operands' types and shapes, and yields NULL.
template <class Body>
tn_value* build_in(tn_graph* graph, Operands operands, Body&& body,
                   const char* call = __builtin_FUNCTION()) noexcept {
  try {
    detail::check_operands(given(graph, operands.empty() ? "graph" : "an operand"), operands);
    return body();
  } catch (...) {
    detail::record_exception(graph, call, operands);
    return nullptr;
  }
}

template <class Body>
tn_value* build(std::initializer_list<tn_value*> operands, Body&& body,
                const char* call = __builtin_FUNCTION()) noexcept {
  return build_in(detail::graph_of(operands), operands, body, call);
}

template <class... Parts>
void require(bool holds, const Parts&... complaint) {
  if (!holds) fail(TN_INVALID_ARGUMENT, complaint...);
}

// A node in the making. add() checks its first input against the op's domain, and its size.
class Node {
 public:
  Node(tn_graph& graph, tn_op op, tn_type type, Shape shape, std::vector<tn_value*> inputs = {});
  Node(tn_op op, tn_type type, Shape shape, const std::vector<tn_value*>& inputs)
      : Node(*inputs[0]->graph, op, type, std::move(shape), inputs) {}

  Node& integers(tn_attr_tag tag, std::span<const int64_t> values);
  Node& integer(tn_attr_tag tag, int64_t value) { return integers(tag, {&value, 1}); }
  Node& sizes(tn_attr_tag tag, const Shape& values);
  Node& real(tn_attr_tag tag, double value);
  Node& blocks_along(int axis);

  // Requires `smaller` <= `larger`: now if the symbols' bounds decide it, else at each run.
  Node& ordered(const Size& smaller, const Size& larger, const char* need);

  // Requires that a window of this shape and strides lies inside `elements`.
  Node& window(const Shape& shape, std::span<const int64_t> strides, const Size& offset,
               const Size& elements);

  tn_value* add();

 private:
  tn_value value_;
};

void require_domain(Domain domain, tn_type type, const char* what);
void require_indices(const tn_value& indices, const char* what);

// An axis of `x`, counted from the front.
int axis_of(const tn_value& x, int32_t axis);

// The shape that two broadcast to, and a check that one broadcasts to another.
Shape broadcast_shapes(const Symbols& symbols, const Shape& a, const Shape& b);
void require_broadcast(const tn_value& x, const Shape& target, const char* what);

// The views that other ops are built from. A reshape that changes nothing is left out.
tn_value* reshaped(tn_value* x, const Shape& shape);
tn_value* transposed(tn_value* x, int axis_a, int axis_b);

}  // namespace tenon::core
