#include "apps/conform/reference/reference.h"

#include <algorithm>
#include <unordered_map>

#include "apps/conform/reference/node.h"
#include "common/error.h"

namespace tenon::conform {
namespace {

const tn_attr* find_attr(const Node& node, tn_attr_tag tag) {
  const auto found = std::find_if(node.attrs.begin(), node.attrs.end(),
                                  [&](const tn_attr& attr) { return attr.tag == tag; });
  return found == node.attrs.end() ? nullptr : &*found;
}

const tn_attr& required_attr(const Node& node, tn_attr_tag tag) {
  const tn_attr* attr = find_attr(node, tag);
  if (attr == nullptr) fail(TN_INTERNAL_ERROR, tn_op_name(node.op), " lacks attribute ", tag);
  return *attr;
}

Values compute(const Node& node) {
  switch (node.op) {
    case TN_OP_MATMUL:
      return compute_matmul(node);
    case TN_OP_MATMUL_INDEXED:
      return compute_matmul_indexed(node);
    case TN_OP_ATTENTION:
      return compute_attention(node);
    case TN_OP_ROPE:
      return compute_rope(node);
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
      return compute_convolution(node);
    case TN_OP_MAX_POOL:
    case TN_OP_MEAN_POOL:
      return compute_pooling(node);
    case TN_OP_RESIZE:
      return compute_resize(node);
    default:
      break;
  }
  // The other families are runs of op codes.
  if (node.op < TN_OP_ADD) return compute_movement(node);
  if (node.op < TN_OP_SUM) return compute_elementwise(node);
  if (node.op < TN_OP_GATHER) return compute_rows(node);
  return compute_indexing(node);
}

std::shared_ptr<const Array> evaluate(const Node& node) {
  Array result{node.type, node.shape};
  result.values = compute(node);
  if (std::ssize(result.values) != product(node.shape)) {
    fail(TN_INTERNAL_ERROR, tn_op_name(node.op), " has ", product(node.shape),
         " elements, but the reference has ", result.values.size());
  }
  if (tn_type_is_quantized(node.type) == 0) {
    for (double& value : result.values) value = round_to(node.type, value);
  }
  result.error = allowed_error(node, result.values);
  return std::make_shared<const Array>(std::move(result));
}

}  // namespace

bool Node::has(tn_attr_tag tag) const { return find_attr(*this, tag) != nullptr; }

Sizes Node::integers(tn_attr_tag tag) const {
  const tn_attr& attr = required_attr(*this, tag);
  return {attr.integers, attr.integers + attr.count};
}

double Node::real(tn_attr_tag tag) const { return required_attr(*this, tag).real; }

int64_t checked_index(double value, int64_t size) {
  if (value < 0 || value >= static_cast<double>(size)) {
    throw IndexOutOfRange(cat("index ", value, " on an axis of ", size));
  }
  return static_cast<int64_t>(value);
}

NamedArrays run_reference(const tn_graph* graph, const NamedArrays& leaves) {
  NamedArrays results;
  std::unordered_map<const tn_value*, std::shared_ptr<const Array>> arrays;
  std::unordered_map<const tn_value*, std::string> state_names;
  for (uint64_t i = 0; i < tn_graph_value_count(graph); ++i) {
    const tn_value* value = tn_graph_value(graph, i);
    tn_value_info info{sizeof info};
    if (tn_value_describe(value, &info) != TN_OK) fail(TN_INTERNAL_ERROR, tn_last_error());

    if (info.op == TN_OP_OUTPUT) {
      results[info.name] = arrays[value] = arrays.at(info.inputs[0]);
    } else if (info.op < TN_OP_OUTPUT) {
      arrays[value] = leaves.at(info.name);
    } else {
      Node node{
          info.op, info.type, {info.shape, info.shape + info.rank}, {info.attrs, info.attr_count}};
      for (const tn_value* input : std::span(info.inputs, info.input_count)) {
        node.inputs.push_back(arrays.at(input).get());
      }
      arrays[value] = evaluate(node);
    }

    if (info.op == TN_OP_STATE) state_names[value] = info.name;
    if (info.op == TN_OP_WRITE_ROWS || info.op == TN_OP_ASSIGN) {
      state_names[value] = state_names.at(info.inputs[0]);
    }
    if (state_names.contains(value)) results[state_names[value]] = arrays[value];
  }
  return results;
}

}  // namespace tenon::conform
