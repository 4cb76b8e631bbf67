// Gathers, scatters and writes to state.
#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

Node write_node(tn_op op, const std::vector<tn_value*>& inputs) {
  const tn_value& state = *inputs[0];
  require(state.state.get() != nullptr,
          "only state itself can be written, not a view of it nor any other value");
  require_domain(Domain::plain, inputs.back()->type, "what is written");
  return {op, state.type, state.shape, inputs};
}

tn_value* add_write(Node node) {
  tn_value* next = node.add();
  next->inputs[0]->superseded = true;
  next->state = next->inputs[0]->state;
  return next;
}

}  // namespace

tn_value* tn_gather(tn_value* table, tn_value* indices, int32_t axis) {
  return build({table, indices}, [&] {
    require_indices(*indices, "the indices");
    const int along = axis_of(*table, axis);
    Shape shape = table->shape;
    shape.insert(shape.erase(shape.begin() + along), indices->shape.begin(), indices->shape.end());
    const tn_type type = is_quantized(table->type) ? TN_F32 : table->type;
    return Node(TN_OP_GATHER, type, shape, {table, indices}).integer(TN_ATTR_AXIS, along).add();
  });
}

tn_value* tn_gather_along(tn_value* x, tn_value* indices, int32_t axis) {
  return build({x, indices}, [&] {
    require_domain(Domain::plain, x->type, "it");
    require_indices(*indices, "the indices");
    require(indices->rank() == x->rank(), "the indices must have x's rank");
    const int along = axis_of(*x, axis);
    Shape shape = x->shape;
    shape[along] = indices->shape[along];
    require_broadcast(*indices, shape, "the indices' shape");
    return Node(TN_OP_GATHER_ALONG, x->type, shape, {x, indices})
        .integer(TN_ATTR_AXIS, along)
        .add();
  });
}

tn_value* tn_scatter(tn_value* base, tn_value* indices, tn_value* updates, int32_t axis,
                     int32_t accumulate) {
  return build({base, indices, updates}, [&] {
    require_indices(*indices, "the indices");
    require(updates->type == base->type && updates->rank() == base->rank(),
            "the updates must have the base's type and rank");
    const int along = axis_of(*base, axis);
    Shape shape = updates->shape;
    shape[along] = base->shape[along];
    require(shape == base->shape, "the updates may differ from the base only on axis ", axis);
    require_broadcast(*indices, updates->shape, "the indices' shape");
    return Node(TN_OP_SCATTER, base->type, shape, {base, indices, updates})
        .integer(TN_ATTR_AXIS, along)
        .integer(TN_ATTR_ACCUMULATE, accumulate != 0)
        .add();
  });
}

tn_value* tn_write_rows(tn_value* state, tn_value* indices, tn_value* rows) {
  return build({state, indices, rows}, [&] {
    Node node = write_node(TN_OP_WRITE_ROWS, {state, indices, rows});
    require_indices(*indices, "the indices");
    require(indices->rank() == 1, "the indices must have rank 1");
    Shape shape = state->shape;
    shape[axis_of(*state, 0)] = indices->shape[0];
    if (rows->shape != shape) {
      fail(TN_INVALID_ARGUMENT, "the rows must be ", state->graph->symbols.text(rows->type, shape));
    }
    return add_write(std::move(node));
  });
}

tn_value* tn_assign(tn_value* state, tn_value* value) {
  return build({state, value}, [&] {
    Node node = write_node(TN_OP_ASSIGN, {state, value});
    require_broadcast(*value, state->shape, "the value");
    return add_write(std::move(node));
  });
}

tn_value* tn_assign_view(tn_value* state, tn_value* value, const int64_t* strides, tn_dim offset) {
  return build({state, value}, [&] {
    Node node = write_node(TN_OP_ASSIGN, {state, value});
    const std::span<const int64_t> steps = given_axes(strides, value->rank(), "strides");
    node.window(value->shape, steps, state->graph->size(offset), product(state->shape));

    // From the smallest stride up, each must step over all that the smaller ones cover.
    std::multimap<int64_t, Size> axes;
    for (uint32_t axis = 0; axis < value->rank() && value->extent.elements > 0; ++axis) {
      if (value->shape[axis] == 1) continue;
      axes.emplace((Size(steps[axis]) * (steps[axis] < 0 ? -1 : 1)).constant(), value->shape[axis]);
    }
    Size covered = 1;
    for (const auto& [stride, size] : axes) {
      node.ordered(covered, stride, "the window must not overlap itself");
      covered += (size - 1) * stride;
    }
    return add_write(std::move(node));
  });
}
