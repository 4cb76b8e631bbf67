// A graph's connections to the outside: symbols, inputs, constants, state, outputs and names.
#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

template <class Make>
tn_dim build_dim(tn_graph* graph, Make&& make_size, const char* call = __builtin_FUNCTION()) {
  tn_dim dim = -1;
  build_in(
      graph, {},
      [&] {
        const Size size = make_size();
        static_cast<void>(size.largest(graph->symbols.bounds));  // throws if it can overflow
        dim = graph->dim(size);
        return nullptr;
      },
      call);
  return dim;
}

tn_value* add_stored(tn_graph& graph, tn_op op, const char* name, const Format& format) {
  Node node(graph, op, format.type, Shape(format.shape().begin(), format.shape().end()));
  std::string label = name != nullptr ? name : "";
  tn_value* value = node.add();
  graph.rename(*value, std::move(label));
  return value;
}

tn_value* add_bound(tn_graph& graph, const char* name, Node node) {
  graph.check_name_is_free(name);
  tn_value* value = node.add();
  try {
    graph.rename(*value, name);
    graph.bound_names.emplace(name);
  } catch (...) {
    graph.named_values.erase({value->name, value->index});
    graph.values.pop_back();  // unlike an op, it would count even if nothing used it
    throw;
  }
  return value;
}

void check_state_is_new(const tn_graph& graph, const tn_tensor& tensor) {
  // The states so far do not overlap, so only the last one that starts before its end can meet it.
  const Place place = tensor.place();
  auto other = graph.states.lower_bound({place.space(), place.address + tensor.extent.bytes});
  if (other == graph.states.begin()) return;
  --other;
  const tn_value& earlier = *other->second;
  if (other->first.first == place.space() &&
      other->first.second + earlier.extent.bytes > place.address) {
    fail(TN_INVALID_ARGUMENT, "the tensor's memory is already in the graph, as ", earlier.title(),
         "; use that value");
  }
}

}  // namespace

tn_dim tn_graph_symbol(tn_graph* graph, const char* name, int64_t bound) {
  return build_dim(graph, [&] {
    graph->check_name_is_free(name);
    require(bound >= 1, "the bound of '", name, "' must be at least 1, not ", bound);
    Symbols& symbols = graph->symbols;
    symbols.bounds.resize(symbols.names.size() + 1);
    symbols.bounds.back() = bound;
    symbols.names.emplace_back(name);
    graph->bound_names.emplace(name);
    return Size::symbol(symbols.names.size() - 1);
  });
}

tn_dim tn_dim_add(tn_graph* graph, tn_dim a, tn_dim b) {
  return build_dim(graph, [&] { return graph->size(a) + graph->size(b); });
}

tn_dim tn_dim_sub(tn_graph* graph, tn_dim a, tn_dim b) {
  return build_dim(graph, [&] { return graph->size(a) - graph->size(b); });
}

tn_dim tn_dim_mul(tn_graph* graph, tn_dim a, tn_dim b) {
  return build_dim(graph, [&] { return graph->size(a) * graph->size(b); });
}

tn_value* tn_graph_input(tn_graph* graph, const char* name, tn_type type, uint32_t rank,
                         const tn_dim* shape) {
  return build_in(graph, {}, [&] {
    return add_bound(*graph, name, Node(*graph, TN_OP_INPUT, type, graph->shape(rank, shape)));
  });
}

tn_value* tn_graph_constant(tn_graph* graph, const char* name, tn_constant* constant) {
  return build_in(graph, {}, [&] {
    tn_value* value = add_stored(*graph, TN_OP_CONSTANT, name, TN_GIVEN(constant));
    value->constant = Ref<tn_constant>(constant);
    return value;
  });
}

tn_value* tn_graph_state(tn_graph* graph, const char* name, tn_tensor* tensor) {
  return build_in(graph, {}, [&] {
    require(TN_GIVEN(tensor).contiguous && tensor->aligned(),
            "state must be contiguous, and aligned to ", binding_alignment, " bytes");
    tensor->buffer->check_writable();
    const bool empty = tensor->extent.bytes == 0;
    if (!empty) check_state_is_new(*graph, *tensor);
    tn_value* value = add_stored(*graph, TN_OP_STATE, name, *tensor);
    value->state = Ref<tn_tensor>(tensor);
    if (!empty) graph->states[{tensor->place().space(), tensor->address}] = value;
    return value;
  });
}

tn_status tn_graph_output(tn_graph* graph, const char* name, tn_value* value) {
  const tn_value* output = build_in(graph, {&value, 1}, [&] {
    require(!is_quantized(value->type) || value->op == TN_OP_CAST,
            "a quantised output must come straight from tn_cast() or tn_quantize()");
    return add_bound(*graph, name, Node(TN_OP_OUTPUT, value->type, value->shape, {value}));
  });
  return output != nullptr ? TN_OK : tn_graph_check(graph);
}

tn_value* tn_value_set_name(tn_value* value, const char* name) {
  if (value == nullptr || value->op == TN_OP_INPUT || value->op == TN_OP_OUTPUT) return value;
  return build_in(value->graph, {}, [&] {
    value->graph->rename(*value, name != nullptr ? name : "");
    return value;
  });
}

tn_value* tn_custom(tn_graph* graph, const tn_custom_op* op, tn_value* const* inputs,
                    uint32_t count) {
  const Operands operands(inputs, inputs != nullptr ? count : 0);
  return build_in(graph, operands, [&] {
    given_array(inputs, count, "inputs");
    const tn_custom_op asked = read_request(&TN_GIVEN(op), "op");
    require_domain(Domain::plain, asked.type, "its result");
    const Shape shape =
        graph->shape(given_axes(asked.shape, asked.rank, "shape").size(), asked.shape);
    Ref<CustomOp> custom = make<CustomOp>(given(asked.device, "the op's device"), asked.object);
    tn_value* value =
        Node(*graph, TN_OP_CUSTOM, asked.type, shape, {operands.begin(), operands.end()})
            .integer(TN_ATTR_OBJECT, reinterpret_cast<intptr_t>(asked.object))
            .add();
    custom->give_back = asked.release;
    value->custom = std::move(custom);
    return value;
  });
}
