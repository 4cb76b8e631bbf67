#include "core/graph/builder.h"

namespace tenon::core {

tn_graph* detail::graph_of(Operands operands) {
  for (const tn_value* operand : operands) {
    if (operand != nullptr) return operand->graph;
  }
  return nullptr;
}

void detail::check_operands(const tn_graph& graph, Operands operands) {
  for (const tn_value* operand : operands) {
    require(operand != nullptr, "an operand is NULL");
    require(operand->graph == &graph, "the operands belong to different graphs");
    require(operand->op != TN_OP_OUTPUT, "an output node is no operand; use its input");
    if (operand->root->superseded) {
      fail(TN_INVALID_ARGUMENT, "a version of state (", operand->root->title(),
           ") is used after the write that replaced it; "
           "use what the write yielded, or a tn_contiguous() copy made before it");
    }
  }
}

void detail::record_exception(tn_graph* graph, const char* call, Operands operands) noexcept {
  const bool passed_along = graph != nullptr ? graph->error.status != TN_OK : !operands.empty();
  if (passed_along) return;
  const tn_status status = report_exception(call);
  if (graph == nullptr) return;
  graph->error.status = status;
  guard(tn_set_error, [&] {
    std::string given;
    for (const tn_value* operand : operands.first(std::min<size_t>(operands.size(), 8))) {
      given += given.empty() ? "" : ", ";
      if (operand != nullptr && !operand->name.empty()) given += "'" + operand->name + "' ";
      given += operand != nullptr ? operand->text() : "NULL";
    }
    graph->error.message = tn_last_error() + (given.empty() ? "" : " (given " + given + ")");
    graph->check();
  });
}

Node::Node(tn_graph& graph, tn_op op, tn_type type, Shape shape, std::vector<tn_value*> inputs) {
  value_.graph = &graph;
  value_.op = op;
  value_.type = type;
  value_.shape = std::move(shape);
  value_.inputs = std::move(inputs);
  if (is_quantized(type)) value_.block_axis = static_cast<int>(value_.rank()) - 1;
}

Node& Node::integers(tn_attr_tag tag, std::span<const int64_t> values) {
  value_.attrs.push_back({tag, static_cast<uint32_t>(values.size()), nullptr, 0});
  value_.integers.insert(value_.integers.end(), values.begin(), values.end());
  return *this;
}

Node& Node::sizes(tn_attr_tag tag, const Shape& values) {
  std::vector<tn_dim> dims;
  for (const Size& size : values) dims.push_back(value_.graph->dim(size));
  return integers(tag, dims);
}

Node& Node::real(tn_attr_tag tag, double value) {
  value_.attrs.push_back({tag, 0, nullptr, value});
  return *this;
}

Node& Node::blocks_along(int axis) {
  if (is_quantized(value_.type)) value_.block_axis = axis;
  return *this;
}

Node& Node::ordered(const Size& smaller, const Size& larger, const char* need) {
  const Symbols& symbols = value_.graph->symbols;
  const Size slack = larger - smaller;
  if (slack.smallest(symbols.bounds) >= 0) return *this;
  const std::string text = cat(need, ": ", symbols.text(smaller), " <= ", symbols.text(larger));
  require(slack.largest(symbols.bounds) >= 0, text, " does not hold");
  value_.conditions.push_back({slack, text});
  return *this;
}

Node& Node::window(const Shape& shape, std::span<const int64_t> strides, const Size& offset,
                   const Size& elements) {
  // A stride that is never taken may be anything, so it must not reach a plugin's arithmetic.
  const bool empty = product(shape) == 0;
  std::vector<int64_t> taken(strides.begin(), strides.end());
  Size lowest = offset;
  Size highest = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool absurd = taken[axis] > INT32_MAX || taken[axis] < INT32_MIN;
    if (absurd && (empty || shape[axis] == 1)) taken[axis] = 1;
    (taken[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * taken[axis];
  }
  if (!empty) {
    ordered(0, lowest, "the window must start inside the elements");
    ordered(highest + 1, elements, "the window must end inside the elements");
  }
  return integers(TN_ATTR_STRIDES, taken).sizes(TN_ATTR_OFFSET, {offset});
}

tn_value* Node::add() {
  tn_graph& graph = *value_.graph;
  const tn_type main_type =
      value_.inputs.empty() || value_.op == TN_OP_WHERE ? value_.type : value_.inputs[0]->type;
  require_domain(find_op(value_.op)->domain, main_type, "it");
  require(value_.rank() <= TN_MAX_RANK, "the result would have rank ", value_.rank(),
          ", over the limit of ", TN_MAX_RANK);

  std::array<int64_t, TN_MAX_RANK> largest{};
  for (uint32_t axis = 0; axis < value_.rank(); ++axis) {
    const Size& size = value_.shape[axis];
    if (!size.fixed()) ordered(1, size, "a symbolic size must be at least 1");
    value_.dims.push_back(graph.dim(size));
    largest[axis] = size.largest(graph.symbols.bounds);
  }
  if (value_.block_axis >= 0 &&
      !value_.shape[value_.block_axis].multiple_of(type_info(value_.type).block_size)) {
    fail(TN_INVALID_ARGUMENT, "the rows of ", value_.text(), " are not whole blocks of ",
         type_info(value_.type).block_size, " elements");
  }
  value_.extent = measure(value_.type, {largest.data(), value_.rank()}, value_.block_axis);
  value_.index = graph.values.size();
  value_.hint = graph.hint;

  tn_value& value = graph.values.emplace_back(std::move(value_));
  value.root = value.is_view() ? value.inputs[0]->root : &value;
  const int64_t* next = value.integers.data();
  for (tn_attr& attr : value.attrs) {
    if (attr.count > 0) attr.integers = std::exchange(next, next + attr.count);
  }
  return &value;
}

void require_domain(Domain domain, tn_type type, const char* what) {
  const auto takes = [&](bool holds, const char* types) {
    require(holds, what, " takes ", types, ", not ", type_info(type).name, "; cast first");
  };
  switch (domain) {
    case Domain::any:
      return;
    case Domain::plain:
      return takes(!is_quantized(type), "types that are not quantised");
    case Domain::numbers:
      return takes(is_float(type) || is_integer(type), "floats and integers");
    case Domain::floats:
      return takes(is_float(type), "floats");
    case Domain::weights:
      return takes(is_float(type) || is_quantized(type), "floats and quantised types");
  }
}

void require_indices(const tn_value& indices, const char* what) {
  require(indices.type == TN_I32 || indices.type == TN_I64, what, " must be I32 or I64");
}

int axis_of(const tn_value& x, int32_t axis) {
  const int rank = static_cast<int>(x.rank());
  require(axis >= -rank && axis < rank, "there is no axis ", axis, " at rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(const Symbols& symbols, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  Size* size = result.data() + (result.size() - shorter.size());
  for (const Size& other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) {
      fail(TN_INVALID_ARGUMENT, "the sizes ", symbols.text(*size), " and ", symbols.text(other),
           " do not broadcast");
    }
    ++size;
  }
  return result;
}

void require_broadcast(const tn_value& x, const Shape& target, const char* what) {
  bool fits = x.rank() <= target.size();
  for (size_t axis = 0; fits && axis < x.rank(); ++axis) {
    fits = x.shape[axis] == 1 || x.shape[axis] == target[target.size() - x.rank() + axis];
  }
  if (!fits) {
    fail(TN_INVALID_ARGUMENT, what, " does not broadcast to ",
         x.graph->symbols.text(x.type, target));
  }
}

}  // namespace tenon::core
