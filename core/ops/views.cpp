// Ops that only rearrange elements. A view of a quantised value must keep its blocks whole.
#include <numeric>

#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

void require_whole_blocks(const tn_value& x, bool holds) {
  require(holds, "the view would split the blocks of ", type_info(x.type).block_size,
          " elements that this type is stored in; cast first");
}

tn_value* add_reshape(tn_value* x, const Shape& shape) {
  int block_axis = -1;
  if (x->block_axis >= 0) {
    // Blocks run along the outermost axis that has the same elements after it as before.
    const Size after = product(std::span(x->shape).subspan(x->block_axis + 1));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (product(std::span(shape).subspan(axis + 1)) != after) continue;
      if (shape[axis].multiple_of(type_info(x->type).block_size))
        block_axis = static_cast<int>(axis);
    }
    require_whole_blocks(*x, block_axis >= 0);
  }
  return Node(TN_OP_RESHAPE, x->type, shape, {x}).blocks_along(block_axis).add();
}

tn_value* add_permute(tn_value* x, const std::vector<int64_t>& axes) {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(x->shape[axis]);
  return Node(TN_OP_PERMUTE, x->type, shape, {x})
      .integers(TN_ATTR_AXES, axes)
      .blocks_along(static_cast<int>(std::ranges::find(axes, x->block_axis) - axes.begin()))
      .add();
}

tn_value* add_slice(tn_value* x, int axis, Size start, const Size& count, int64_t step) {
  if (count == 0) start = 0;
  if (count == 0 || count == 1) step = 1;
  if (axis == x->block_axis) {
    const int64_t block = type_info(x->type).block_size;
    require_whole_blocks(*x, step == 1 && start.multiple_of(block) && count.multiple_of(block));
  }
  Shape shape = x->shape;
  Shape starts(x->rank(), 0);
  std::vector<int64_t> steps(x->rank(), 1);
  shape[axis] = count;
  starts[axis] = start;
  steps[axis] = step;
  Node node(TN_OP_SLICE, x->type, shape, {x});
  if (count != 0) {
    const Size last = start + (count - 1) * step;
    node.ordered(0, step > 0 ? start : last, "the slice must start inside its axis");
    node.ordered((step > 0 ? last : start) + 1, x->shape[axis],
                 "the slice must end inside its axis");
  }
  return node.sizes(TN_ATTR_STARTS, starts)
      .integers(TN_ATTR_STRIDES, steps)
      .blocks_along(x->block_axis)
      .add();
}

}  // namespace

tn_value* core::reshaped(tn_value* x, const Shape& shape) {
  return shape == x->shape ? x : add_reshape(x, shape);
}

tn_value* core::transposed(tn_value* x, int axis_a, int axis_b) {
  std::vector<int64_t> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axis_a], axes[axis_b]);
  return add_permute(x, axes);
}

tn_value* tn_reshape(tn_value* x, uint32_t rank, const tn_dim* shape) {
  return build({x}, [&] {
    const Symbols& symbols = x->graph->symbols;
    Shape target;
    std::optional<size_t> open_axis;
    for (const tn_dim dim : given_axes(shape, rank, "shape")) {
      if (dim == -1) {
        require(!open_axis, "only one size may be -1");
        open_axis = target.size();
      }
      target.push_back(dim == -1 ? 1 : x->graph->size(dim));
    }
    const Size elements = product(x->shape);
    if (open_axis) {
      const std::optional<Size> rest = elements.divided_by(product(target));
      if (!rest) {
        fail(TN_INVALID_ARGUMENT, symbols.text(elements), " elements do not divide by the ",
             symbols.text(product(target)), " of the other sizes");
      }
      target[*open_axis] = *rest;
    }
    if (product(target) != elements) {
      fail(TN_INVALID_ARGUMENT, symbols.text(x->type, target), " has ",
           symbols.text(product(target)), " elements, not ", symbols.text(elements));
    }
    return add_reshape(x, target);
  });
}

tn_value* tn_permute(tn_value* x, uint32_t rank, const int32_t* axes) {
  return build({x}, [&] {
    require(rank == x->rank(), "it needs ", x->rank(), " axes, not ", rank);
    std::vector<int64_t> order;
    for (const int32_t axis : given_axes(axes, rank, "axes")) {
      require(std::ranges::count(order, axis_of(*x, axis)) == 0, "axis ", axis, " is repeated");
      order.push_back(axis_of(*x, axis));
    }
    return add_permute(x, order);
  });
}

tn_value* tn_transpose(tn_value* x, int32_t axis_a, int32_t axis_b) {
  return build({x}, [&] { return transposed(x, axis_of(*x, axis_a), axis_of(*x, axis_b)); });
}

tn_value* tn_slice(tn_value* x, int32_t axis, int64_t start, int64_t stop, int64_t step) {
  return build({x}, [&] {
    const int along = axis_of(*x, axis);
    const Size& size = x->shape[along];
    require(step != 0, "the step cannot be 0");
    require(size.fixed() || step == 1 || step == -1, "a symbolic axis takes steps of 1 and -1");
    const bool forward = step > 0;
    const Size low = forward ? 0 : -1;
    const Size high = size + low;
    const auto position = [&](int64_t index, const Size& omitted) -> Size {
      if (index == TN_END) return omitted;
      Size place = index < 0 ? size + index : index;
      if (!size.fixed()) return place;
      return std::clamp(place.constant(), low.constant(), high.constant());
    };
    const Size first = position(start, forward ? low : high);
    Size count = (position(stop, forward ? high : low) - first) * (forward ? 1 : -1);
    if (count.fixed()) {
      const int64_t span = count.constant();
      count = span <= 0 ? 0 : 1 + std::abs((span - 1) / step);
    }
    return add_slice(x, along, first, count, step);
  });
}

tn_value* tn_narrow(tn_value* x, int32_t axis, tn_dim start, tn_dim count) {
  return build({x}, [&] {
    return add_slice(x, axis_of(*x, axis), x->graph->size(start), x->graph->size(count), 1);
  });
}

tn_value* tn_view(tn_value* x, uint32_t rank, const tn_dim* shape, const int64_t* strides,
                  tn_dim offset) {
  return build({x}, [&] {
    const Shape target = x->graph->shape(rank, shape);
    const std::span<const int64_t> steps = given_axes(strides, rank, "strides");
    const Size first = x->graph->size(offset);
    int block_axis = -1;
    if (x->block_axis >= 0) {
      const int64_t block = type_info(x->type).block_size;
      bool whole =
          product(std::span(x->shape).subspan(x->block_axis + 1)) == 1 && first.multiple_of(block);
      for (uint32_t axis = 0; axis < rank; ++axis) {
        if (block_axis < 0 && steps[axis] == 1 && target[axis].multiple_of(block)) {
          block_axis = static_cast<int>(axis);
        } else {
          whole = whole && (target[axis] == 1 || steps[axis] % block == 0);
        }
      }
      require_whole_blocks(*x, whole && block_axis >= 0);
    }
    return Node(TN_OP_VIEW, x->type, target, {x})
        .window(target, steps, first, product(x->shape))
        .blocks_along(block_axis)
        .add();
  });
}

tn_value* tn_broadcast(tn_value* x, uint32_t rank, const tn_dim* shape) {
  return build({x}, [&] {
    const Shape target = x->graph->shape(rank, shape);
    require_broadcast(*x, target, "the value");
    return Node(TN_OP_BROADCAST, x->type, target, {x})
        .blocks_along(x->block_axis + static_cast<int>(rank - x->rank()))
        .add();
  });
}
