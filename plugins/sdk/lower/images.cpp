// Convolutions and pooling, as products and reductions over sliding windows, and resizing.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

// One spatial axis. The input is laid `spacing` apart from `start` in a padded line, on which
// `outputs` windows stand `stride` apart from `first`.
struct Sweep {
  int64_t inputs, outputs, kernel, dilation;
  int64_t start, spacing = 1, first = 0, stride = 1;

  // Each window yields `phases` neighbouring results, and the first `skipped` of all are dropped.
  int64_t phases = 1, skipped = 0;

  int64_t padded_size() const {
    return std::max(start + (inputs - 1) * spacing,
                    first + (outputs - 1) * stride + (kernel - 1) * dilation) +
           1;
  }
};

std::vector<Sweep> sweeps_of(const Lowering& in, std::span<const Size> kernel) {
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t stride = in.integers(TN_ATTR_STRIDES)[i];
    const int64_t padding = in.integers(TN_ATTR_PADDING)[i];
    Sweep sweep{in.input(0).shape[2 + i].constant(), in.shape()[2 + i].constant(),
                kernel[i].constant(), in.integers(TN_ATTR_DILATION)[i], padding};
    if (in.node().op != TN_OP_CONV_TRANSPOSE) {
      sweep.stride = stride;
    } else {
      // Spreading the input out multiplies mostly zeros. Where every result meets equally many
      // taps, the taps `stride` apart make a filter of their own instead.
      sweep.phases = sweep.dilation == 1 && sweep.kernel % stride == 0 ? stride : 1;
      sweep.kernel /= sweep.phases;
      sweep.start = (sweep.kernel - 1) * sweep.dilation;
      sweep.spacing = stride / sweep.phases;
      sweep.first = padding / sweep.phases;
      sweep.skipped = padding % sweep.phases;
      sweep.outputs = (sweep.skipped + sweep.outputs + sweep.phases - 1) / sweep.phases;
    }
    sweeps.push_back(sweep);
  }
  return sweeps;
}

// The input as [batch, channels, outputs..., kernel...].
View sliding_windows(Lowering& in, const std::vector<Sweep>& sweeps, double padding) {
  View line = in.input(0);
  Shape padded = line.shape;
  for (size_t i = 0; i < sweeps.size(); ++i) padded[2 + i] = sweeps[i].padded_size();
  if (padded != line.shape) {
    line = in.filled(in.storage(line).type, padded, padding);
    View inside = line;
    for (size_t i = 0; i < sweeps.size(); ++i) {
      inside = narrowed(inside, 2 + i, sweeps[i].start, sweeps[i].inputs);
      inside.layout.strides[2 + i] *= sweeps[i].spacing;
    }
    in.copy(inside, in.input(0));
  }
  for (size_t i = 0; i < sweeps.size(); ++i) {
    line = narrowed(line, 2 + i, sweeps[i].first, sweeps[i].outputs);
    line.shape.emplace_back(sweeps[i].kernel);
    line.layout.strides.push_back(line.layout.strides[2 + i] * sweeps[i].dilation);
    line.layout.strides[2 + i] *= sweeps[i].stride;
  }
  return line;
}

View with_axis_moved(const View& view, int64_t from, int64_t to) {
  std::vector<int64_t> order(view.shape.size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permuted(view, order);
}

View in_channel_groups(const View& view, size_t axis, int64_t groups) {
  return with_axis_split(view, axis, {groups, view.shape[axis].divided_by(groups).value()});
}

// The two source indices around an output's place on one axis, and the share of the second.
struct Taps {
  Register low, high, share;
};

Taps taps_of(Builder& b, int64_t axis, int64_t old_size, tn_resize_mode mode) {
  // The place is (i * step + start) / parts, exactly.
  const int64_t new_size = b.shape()[axis].constant();
  int64_t step = old_size;
  int64_t start = 0;
  int64_t parts = new_size;
  if (mode == TN_RESIZE_BILINEAR) {
    step *= 2;
    start = old_size - new_size;
    parts *= 2;
  } else if (mode == TN_RESIZE_BILINEAR_CORNERS) {
    step -= 1;
    parts = std::max<int64_t>(parts - 1, 1);
  }
  const Register scaled = b.mul(b.position(axis), b.integer(step));
  const Register place = b.apply(TN_OP_MAXIMUM, b.add(scaled, b.integer(start)), b.integer(0));
  const Register low = b.div(place, b.integer(parts));
  if (mode == TN_RESIZE_NEAREST) return {low, low, no_register};
  const Register rest = b.cast(b.sub(place, b.mul(low, b.integer(parts))), TN_F32);
  return {low, b.apply(TN_OP_MINIMUM, b.add(low, b.integer(1)), b.integer(old_size - 1)),
          b.div(rest, b.real(static_cast<double>(parts)))};
}

// Each filter meets one channel, so a product would have a single column: it is a reduction.
View convolve_depthwise(Lowering& in, const View& windows, const View& weights) {
  const Shape kernel(weights.shape.begin() + 2, weights.shape.end());
  std::vector<int64_t> axes(kernel.size());
  std::iota(axes.begin(), axes.end(), in.shape().size());

  View result = in.temporary(TN_F32, in.shape());
  Builder b = in.program(windows.shape);
  const Register pixel = b.load(windows);
  const Register term =
      b.mul(pixel, b.load(with_axes_inserted(weights, 1, Shape(kernel.size() - 1, 1))));
  b.store(with_axes_inserted(result, result.shape.size(), kernel), b.reduce(TN_OP_ADD, term, axes));
  in.add(b.take());
  return result;
}

}  // namespace

View lower_convolution(Lowering& in) {
  const int64_t groups = in.integer(TN_ATTR_GROUPS);
  const auto spatial = static_cast<int64_t>(in.shape().size() - 2);
  const std::vector<Sweep> sweeps = sweeps_of(in, std::span(in.input(1).shape).subspan(2));
  const bool transposed = in.node().op == TN_OP_CONV_TRANSPOSE;

  if (!transposed && in.input(1).shape[0] == groups && in.input(1).shape[1] == 1) {
    return convolve_depthwise(in, sliding_windows(in, sweeps, 0), in.input(1));
  }

  // The weights become [groups, filters, phases..., channels, kernel...].
  View weights = in_channel_groups(in.input(1), 0, groups);
  if (transposed) weights = with_axis_moved(weights, 2, 1);
  Shape columns{weights.shape[1]};
  for (int64_t i = 0; i < spatial; ++i) {
    const int64_t axis = 3 + 2 * i;
    weights = with_axis_split(weights, axis, {sweeps[i].kernel, sweeps[i].phases});
    weights = with_axis_moved(transposed ? flipped(weights, axis) : weights, axis + 1, 2 + i);
    columns.emplace_back(sweeps[i].phases);
  }
  const Size depth = product(std::span(weights.shape).subspan(2 + spatial));

  // [groups, batch, outputs..., channels, kernel...] by [groups, columns, depth].
  const View windows = in_channel_groups(sliding_windows(in, sweeps, 0), 1, groups);
  const View patches = with_axis_moved(with_axis_moved(windows, 2, 2 + spatial), 1, 0);
  View result =
      add_matmul(in, patches, 1 + spatial, in.reshape(weights, {groups, product(columns), depth}));

  // To [batch, groups, filters], and then each axis of outputs with its phases.
  result = with_axis_split(result, 2 + spatial, columns);
  result = with_axis_moved(with_axis_moved(result, 0, 1), 2 + spatial, 2);
  Shape whole = in.shape();
  for (int64_t i = 0; i < spatial; ++i) {
    result = with_axis_moved(result, 3 + spatial + i, 4 + 2 * i);
    whole[2 + i] = sweeps[i].outputs * sweeps[i].phases;
  }
  result = in.reshape(result, whole);
  for (int64_t i = 0; i < spatial; ++i)
    result = narrowed(result, 2 + i, sweeps[i].skipped, in.shape()[2 + i]);
  return result;
}

View lower_pooling(Lowering& in) {
  const bool mean = in.node().op == TN_OP_MEAN_POOL;
  const Shape kernel(in.integers(TN_ATTR_KERNEL).begin(), in.integers(TN_ATTR_KERNEL).end());
  const View windows = sliding_windows(in, sweeps_of(in, kernel), mean ? 0 : -INFINITY);
  std::vector<int64_t> axes(kernel.size());
  std::iota(axes.begin(), axes.end(), in.shape().size());

  View result = in.temporary(in.node().type, in.shape());
  Builder b = in.program(windows.shape);
  const Register pooled = b.reduce(mean ? TN_OP_ADD : TN_OP_MAXIMUM, b.load(windows), axes);
  b.store(with_axes_inserted(result, result.shape.size(), kernel),
          mean ? b.div(pooled, b.count(axes)) : pooled);
  in.add(b.take());
  return result;
}

View lower_resize(Lowering& in) {
  const auto mode = static_cast<tn_resize_mode>(in.integer(TN_ATTR_MODE));
  View image = in.contiguous(in.input(0));
  const auto row_axis = static_cast<int64_t>(image.shape.size() - 2);
  const int64_t height = image.shape[row_axis].constant();
  const int64_t width = image.shape[row_axis + 1].constant();
  image.shape[row_axis] = image.shape[row_axis + 1] = 1;

  Builder b = in.program(in.shape());
  const Taps rows = taps_of(b, row_axis, height, mode);
  const Taps columns = taps_of(b, row_axis + 1, width, mode);
  const auto pixel = [&](Register row, Register column) {
    return b.load(image,
                  Builder::Index{b.add(b.mul(row, b.integer(width)), column), 1, height * width});
  };
  if (mode == TN_RESIZE_NEAREST) return in.yield(b, pixel(rows.low, columns.low));

  const auto blend = [&](Register low, Register high, Register share) {
    const Register kept = b.mul(low, b.sub(b.real(1), share));
    return b.add(kept, b.mul(high, share));
  };
  const auto along = [&](Register row) {
    const Register left = pixel(row, columns.low);
    return blend(left, pixel(row, columns.high), columns.share);
  };
  const Register upper = along(rows.low);
  return in.yield(b, blend(upper, along(rows.high), rows.share));
}

}  // namespace tenon::sdk
