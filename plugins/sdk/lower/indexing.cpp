// Gathers, scatters and writes to state.
#include "common/types.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

// Lets an index stand for `axis` of the view, which `sizes` replace there.
Builder::Index index_axis(View& view, size_t axis, Register index, const Shape& sizes) {
  Builder::Index result{index, view.layout.strides[axis], view.shape[axis]};
  view.layout.strides[axis] = 0;
  view = with_axis_split(view, axis, sizes);
  return result;
}

}  // namespace

View lower_gather(Lowering& in) {
  View table = in.input(0);
  View indices = in.input(1);
  const size_t axis = in.integer(TN_ATTR_AXIS);
  Shape chosen{in.shape().size() == table.shape.size() ? in.shape()[axis] : 1};
  if (in.node().op == TN_OP_GATHER) {
    chosen = indices.shape;
    indices = with_axes_inserted(indices, chosen.size(), Shape(table.shape.size() - axis - 1, 1));
  }
  Builder b = in.program(in.shape());
  const Builder::Index index = index_axis(table, axis, b.load(indices), chosen);
  return in.yield(b, b.load(table, index));
}

View lower_scatter(Lowering& in) {
  const tn_type type = in.node().type;
  const tn_type wide = is_float(type) ? TN_F32 : TN_I64;
  const size_t axis = in.integer(TN_ATTR_AXIS);
  View target = in.copied(in.input(0), wide);
  if (product(in.input(2).shape) != 0) {
    const View updates = in.for_lines(in.input(2));
    const View given = in.abilities().any_indices
                           ? in.in_memory(in.input(1), in.storage(in.input(1)).type)
                           : in.for_lines(in.input(1));
    const View indices = broadcast_to(given, updates.shape);
    in.add(Scatter{with_axis_last(indices, axis), with_axis_last(updates, axis),
                   with_axis_last(target, axis), in.integer(TN_ATTR_ACCUMULATE) != 0});
  }
  return in.in_memory(target, type);
}

View lower_write(Lowering& in) {
  const View& state = in.input(0);
  // A program may not read, at other points, what it overwrites.
  const auto apart = [&](const View& view) {
    return view.storage == state.storage ? in.copied(view, in.storage(view).type) : view;
  };
  const View value = apart(in.input(in.node().input_count - 1));
  if (in.node().op == TN_OP_ASSIGN) {
    const bool whole = in.integers(TN_ATTR_OFFSET).empty();
    in.copy(whole ? state : window_on(in, state, value.shape), value);
    return state;
  }
  const View indices = apart(in.input(1));
  View rows = state;
  Shape shape = state.shape;
  shape[0] = indices.shape[0];
  Builder b = in.program(shape);
  const Register row = b.load(with_axes_inserted(indices, 1, Shape(shape.size() - 1, 1)));
  const Builder::Index index = index_axis(rows, 0, row, indices.shape);
  b.store(rows, b.load(value), index);
  in.add(b.take());
  return state;
}

}  // namespace tenon::sdk
