// Views, which become layouts, and the ops that only move elements.
#include "common/types.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

View lower_quantize(Lowering& in) {
  const Size& columns = in.shape().back();
  const Shape matrix{product(std::span(in.shape()).first(in.shape().size() - 1)), columns};
  Quantize quantize{in.reshape(in.contiguous(in.in_memory(in.input(0), TN_F32)), matrix)};
  if (in.node().input_count > 1) {
    const View importance = broadcast_to(in.in_memory(in.input(1), TN_F32), in.shape());
    quantize.importance = in.in_rows(in.reshape(importance, matrix), TN_F32);
  }
  View result = in.temporary(in.node().type, in.shape());
  quantize.result = result.storage;
  in.add(std::move(quantize));
  return result;
}

View lower_concat(Lowering& in) {
  View result = in.temporary(in.node().type, in.shape());
  const size_t axis = in.integer(TN_ATTR_AXIS);
  Size start = 0;
  for (size_t i = 0; i < in.node().input_count; ++i) {
    const View& part = in.input(i);
    in.copy(narrowed(result, axis, start, part.shape[axis]), part);
    start += part.shape[axis];
  }
  return result;
}

View lower_pad(Lowering& in) {
  const View& x = in.input(0);
  const Size points = product(in.shape()), kept = product(x.shape);
  const double value = in.real(TN_ATTR_VALUE);

  // A thin frame around a large tensor is filled a side at a time.
  const bool thin = points.fixed() && kept.fixed() && kept.constant() >= 1 << 20 &&
                    points.constant() - kept.constant() < kept.constant() / 8;
  View result = thin ? in.temporary(in.node().type, in.shape())
                     : in.filled(in.node().type, in.shape(), value);
  View inside = result;
  for (size_t axis = 0; axis < inside.shape.size(); ++axis) {
    const Size start = in.size(in.integers(TN_ATTR_STARTS)[axis]), end = start + x.shape[axis];
    if (thin) {
      in.fill(narrowed(inside, axis, 0, start), value);
      in.fill(narrowed(inside, axis, end, in.shape()[axis] - end), value);
    }
    inside = narrowed(inside, axis, start, x.shape[axis]);
  }
  in.copy(inside, x);
  return result;
}

View lower_repeat(Lowering& in) {
  View tiles = in.input(0);
  for (size_t axis = tiles.shape.size(); axis-- > 0;) {
    tiles =
        with_axes_inserted(tiles, axis, {in.shape()[axis].divided_by(tiles.shape[axis]).value()});
  }
  return in.reshape(in.copied(tiles, in.node().type), in.shape());
}

}  // namespace

View window_on(Lowering& in, const View& view, const Shape& shape) {
  const View flat = in.reshape(view, {product(view.shape)});
  const Size step = flat.shape[0] == 1 ? 1 : flat.layout.strides[0];
  Layout layout{{}, flat.layout.offset + step * in.size(in.integer(TN_ATTR_OFFSET))};
  for (const int64_t stride : in.integers(TN_ATTR_STRIDES)) layout.strides.push_back(step * stride);
  return {flat.storage, shape, layout};
}

View lower_view(Lowering& in) {
  View x = in.input(0);
  switch (in.node().op) {
    case TN_OP_RESHAPE:
      return in.reshape(x, in.shape());
    case TN_OP_PERMUTE:
      return permuted(x, in.integers(TN_ATTR_AXES));
    case TN_OP_BROADCAST:
      return broadcast_to(x, in.shape());
    case TN_OP_VIEW:
      return window_on(in, x, in.shape());
    default:
      for (size_t axis = 0; axis < x.shape.size(); ++axis) {
        x = narrowed(x, axis, in.size(in.integers(TN_ATTR_STARTS)[axis]), in.shape()[axis]);
        x.layout.strides[axis] *= in.integers(TN_ATTR_STRIDES)[axis];
      }
      return x;
  }
}

View lower_copy(Lowering& in) {
  switch (in.node().op) {
    case TN_OP_CONCAT:
      return lower_concat(in);
    case TN_OP_PAD:
      return lower_pad(in);
    case TN_OP_REPEAT:
      return lower_repeat(in);
    default:
      if (is_quantized(in.node().type)) return lower_quantize(in);
      if (const Storage& from = in.storage(in.input(0)); in.node().op == TN_OP_CAST &&
                                                         from.type == in.node().type &&
                                                         from.role != Storage::Role::state) {
        return in.input(0);
      }
      return in.copied(in.input(0), in.node().type);
  }
}

}  // namespace tenon::sdk
