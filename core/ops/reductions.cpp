// Reductions, and the ops that work along one axis.
#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

tn_type sum_type(const tn_value& x) { return is_float(x.type) ? TN_F32 : TN_I64; }

void require_countable(const tn_value& x, const Size& count) {
  require(count.largest(x.graph->symbols.bounds) <= INT32_MAX,
          "its I32 indices cannot count so many elements");
}

tn_value* build_reduction(tn_op op, tn_value* x, uint32_t count, const int32_t* axes, int32_t keep,
                          const char* call) {
  return build(
      {x},
      [&] {
        std::vector<bool> chosen(x->rank(), count == 0);
        for (const int32_t axis : given_axes(axes, count, "axes")) {
          require(!chosen[axis_of(*x, axis)], "axis ", axis, " is repeated");
          chosen[axis_of(*x, axis)] = true;
        }
        std::vector<int64_t> reduced;
        Shape kept;
        Shape dropped;
        Size elements = 1;
        for (uint32_t axis = 0; axis < x->rank(); ++axis) {
          kept.push_back(chosen[axis] ? 1 : x->shape[axis]);
          if (chosen[axis]) {
            reduced.push_back(axis);
            elements *= x->shape[axis];
          } else {
            dropped.push_back(x->shape[axis]);
          }
        }
        const bool adds = op == TN_OP_SUM || op == TN_OP_MEAN;
        const bool locates = op == TN_OP_ARGMAX || op == TN_OP_ARGMIN;
        require(adds || elements != 0, "an empty axis has no winner");
        if (locates) require_countable(*x, elements);
        const tn_type type = adds ? sum_type(*x) : locates ? TN_I32 : x->type;
        tn_value* result = Node(op, type, kept, {x}).integers(TN_ATTR_AXES, reduced).add();
        return keep != 0 ? result : reshaped(result, dropped);
      },
      call);
}

Node node_along(tn_op op, tn_type type, tn_value* x, int32_t axis) {
  Node node(op, type, x->shape, {x});
  node.integer(TN_ATTR_AXIS, axis_of(*x, axis));
  return node;
}

tn_value* add_norm(Node node, double epsilon) {
  require(epsilon >= 0, "epsilon must be 0 or more, not ", epsilon);
  return node.real(TN_ATTR_EPSILON, epsilon).add();
}

}  // namespace

#define TN_REDUCTION(name, OP)                                                          \
  tn_value* tn_##name(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep) { \
    return build_reduction(TN_OP_##OP, x, count, axes, keep, __func__);                 \
  }
TN_REDUCTION(sum, SUM)
TN_REDUCTION(mean, MEAN)
TN_REDUCTION(max, MAX)
TN_REDUCTION(min, MIN)
TN_REDUCTION(argmax, ARGMAX)
TN_REDUCTION(argmin, ARGMIN)

tn_value* tn_cumsum(tn_value* x, int32_t axis) {
  return build({x}, [&] { return node_along(TN_OP_CUMSUM, sum_type(*x), x, axis).add(); });
}

tn_value* tn_argsort(tn_value* x, int32_t axis, int32_t descending) {
  return build({x}, [&] {
    require_countable(*x, x->shape[axis_of(*x, axis)]);
    return node_along(TN_OP_ARGSORT, TN_I32, x, axis)
        .integer(TN_ATTR_DESCENDING, descending != 0)
        .add();
  });
}

tn_value* tn_top_k(tn_value* x, int32_t axis, int64_t k) {
  return build({x}, [&] {
    const int along = axis_of(*x, axis);
    require_countable(*x, x->shape[along]);
    Shape shape = x->shape;
    shape[along] = k;
    return Node(TN_OP_TOP_K, TN_I32, shape, {x})
        .ordered(k, x->shape[along], "k must fit in the axis")
        .integer(TN_ATTR_AXIS, along)
        .add();
  });
}

tn_value* tn_softmax(tn_value* x, int32_t axis) {
  return build({x}, [&] { return node_along(TN_OP_SOFTMAX, x->type, x, axis).add(); });
}

tn_value* tn_log_softmax(tn_value* x, int32_t axis) {
  return build({x}, [&] { return node_along(TN_OP_LOG_SOFTMAX, x->type, x, axis).add(); });
}

tn_value* tn_rms_norm(tn_value* x, int32_t axis, double epsilon) {
  return build({x},
               [&] { return add_norm(node_along(TN_OP_RMS_NORM, x->type, x, axis), epsilon); });
}

tn_value* tn_layer_norm(tn_value* x, int32_t axis, double epsilon) {
  return build({x},
               [&] { return add_norm(node_along(TN_OP_LAYER_NORM, x->type, x, axis), epsilon); });
}

tn_value* tn_l2_norm(tn_value* x, int32_t axis, double epsilon) {
  return build({x}, [&] { return add_norm(node_along(TN_OP_L2_NORM, x->type, x, axis), epsilon); });
}

tn_value* tn_group_norm(tn_value* x, int64_t groups, double epsilon) {
  return build({x}, [&] {
    require(x->rank() >= 2, "it takes [batch, channels, ...]");
    require(groups >= 1 && x->shape[1].multiple_of(groups), "the channels do not divide into ",
            groups, " groups");
    return add_norm(Node(TN_OP_GROUP_NORM, x->type, x->shape, {x}).integer(TN_ATTR_GROUPS, groups),
                    epsilon);
  });
}
