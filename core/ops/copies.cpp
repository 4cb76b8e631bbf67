// Ops that make values from numbers, or copy elements into a new arrangement or type.
#include <cmath>

#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

// A number that was rounded or wrapped without a word would give wrong results.
void require_held(tn_type type, double value) {
  if (!is_integer(type)) return;
  const int bits = 8 * static_cast<int>(type_info(type).block_bytes);
  const double low = type == TN_U8 ? 0 : -std::ldexp(1, bits - 1);
  require(value == std::trunc(value) && value >= low && value < low + std::ldexp(1, bits),
          type_info(type).name, " cannot hold the number ", value);
}

tn_value* add_cast(tn_value* x, tn_type type, tn_value* importance) {
  if (is_quantized(type) && !is_float(x->type)) x = add_cast(x, TN_F32, nullptr);
  if (importance != nullptr) return Node(TN_OP_CAST, type, x->shape, {x, importance}).add();
  return Node(TN_OP_CAST, type, x->shape, {x}).add();
}

void require_all_axes(const tn_value& x, uint32_t rank) {
  require(rank == x.rank(), "it needs numbers for ", x.rank(), " axes, not for ", rank);
}

}  // namespace

tn_value* tn_fill(tn_graph* graph, tn_type type, uint32_t rank, const tn_dim* shape, double value) {
  return build_in(graph, {}, [&] {
    require_held(type, value);
    return Node(*graph, TN_OP_FILL, type, graph->shape(rank, shape))
        .real(TN_ATTR_VALUE, value)
        .add();
  });
}

tn_value* tn_arange(tn_graph* graph, tn_type type, tn_dim count, double start, double step) {
  return build_in(graph, {}, [&] {
    require_held(type, start);
    if (is_integer(type)) require_held(TN_I64, step);
    return Node(*graph, TN_OP_ARANGE, type, {graph->size(count)})
        .real(TN_ATTR_VALUE, start)
        .real(TN_ATTR_SCALE, step)
        .add();
  });
}

tn_value* tn_contiguous(tn_value* x) {
  return build({x}, [&] { return Node(TN_OP_CONTIGUOUS, x->type, x->shape, {x}).add(); });
}

tn_value* tn_cast(tn_value* x, tn_type type) {
  return build(
      {x}, [&] { return type == x->type && is_quantized(type) ? x : add_cast(x, type, nullptr); });
}

tn_value* tn_quantize(tn_value* x, tn_type type, tn_value* importance) {
  return build({x, importance}, [&] {
    require(is_quantized(type), type_info(type).name, " is not a quantised type; use tn_cast()");
    require(importance->type == TN_F32, "the importance must be F32");
    require_broadcast(*importance, x->shape, "the importance");
    return add_cast(x, type, importance);
  });
}

tn_value* tn_concat(tn_value* const* parts, uint32_t count, int32_t axis) {
  const Operands operands(parts, parts != nullptr ? count : 0);
  return build_in(detail::graph_of(operands), operands, [&] {
    const tn_value& first = *operands[0];
    const int along = axis_of(first, axis);
    Shape shape = first.shape;
    Size total = 0;
    for (const tn_value* part : operands) {
      require(part->type == first.type && part->rank() == first.rank(),
              "the parts must have one type and rank");
      total += shape[along] = part->shape[along];
      require(part->shape == shape, "the parts may differ only on axis ", axis);
    }
    shape[along] = total;
    return Node(TN_OP_CONCAT, first.type, shape, {operands.begin(), operands.end()})
        .integer(TN_ATTR_AXIS, along)
        .add();
  });
}

tn_value* tn_pad(tn_value* x, uint32_t rank, const int64_t* before, const int64_t* after,
                 double value) {
  return build({x}, [&] {
    require_all_axes(*x, rank);
    require_held(x->type, value);
    const std::span<const int64_t> starts = given_axes(before, rank, "before");
    const std::span<const int64_t> ends = given_axes(after, rank, "after");
    Shape shape = x->shape;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      require(starts[axis] >= 0 && ends[axis] >= 0, "padding cannot be negative; use tn_slice()");
      shape[axis] += Size(starts[axis]) + ends[axis];
    }
    return Node(TN_OP_PAD, x->type, shape, {x})
        .integers(TN_ATTR_STARTS, starts)
        .real(TN_ATTR_VALUE, value)
        .add();
  });
}

tn_value* tn_repeat(tn_value* x, uint32_t rank, const int64_t* times) {
  return build({x}, [&] {
    require_all_axes(*x, rank);
    const std::span<const int64_t> counts = given_axes(times, rank, "times");
    Shape shape = x->shape;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      require(counts[axis] >= 0, "it cannot repeat ", counts[axis], " times");
      shape[axis] *= counts[axis];
    }
    return Node(TN_OP_REPEAT, x->type, shape, {x}).add();
  });
}
