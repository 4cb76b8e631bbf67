// Convolutions and pooling, as products and reductions over sliding windows, and resizing.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

// One spatial axis, on which `outputs` windows stand `stride` apart. The first starts at the
// input's index `first`, and whatever lies outside the input is padding.
struct Sweep {
  int64_t first, stride, outputs, kernel, dilation;

  int64_t last() const { return first + (outputs - 1) * stride + (kernel - 1) * dilation; }
};

std::vector<Sweep> sweeps_of(const Lowering& in, std::span<const Size> kernel) {
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < kernel.size(); ++i) {
    sweeps.push_back({-in.integers(TN_ATTR_PADDING)[i], in.integers(TN_ATTR_STRIDES)[i],
                      in.shape()[2 + i].constant(), kernel[i].constant(),
                      in.integers(TN_ATTR_DILATION)[i]});
  }
  return sweeps;
}

// The input in a larger temporary that holds all the windows, as a view of where the input is.
View inside_padding(Lowering& in, const std::vector<Sweep>& sweeps, tn_type type, double padding) {
  const View& image = in.input(0);
  const auto before = [&](size_t i) { return std::max<int64_t>(-sweeps[i].first, 0); };
  Shape padded = image.shape;
  for (size_t i = 0; i < sweeps.size(); ++i)
    padded[2 + i] = before(i) + std::max(image.shape[2 + i].constant(), sweeps[i].last() + 1);
  if (padded == image.shape) return image;
  View inside = in.filled(type, padded, padding);
  for (size_t i = 0; i < sweeps.size(); ++i)
    inside = narrowed(inside, 2 + i, before(i), image.shape[2 + i]);
  in.copy(inside, image);
  return inside;
}

// The input as [batch, channels, outputs..., kernel...]. Without guards, a padded copy has `type`.
PaddedView sliding_windows(Lowering& in, const std::vector<Sweep>& sweeps, bool guarded,
                           tn_type type, double padding) {
  PaddedView windows{
      guarded ? in.input(0) : inside_padding(in, sweeps, type, padding), {}, padding};
  const auto overhangs = [&](size_t i) {
    return sweeps[i].first < 0 || sweeps[i].last() >= in.input(0).shape[2 + i].constant();
  };
  const bool bounds_all =
      in.abilities().prefers_rows && (overhangs(0) || overhangs(sweeps.size() - 1));

  // Windows overlap, so an image whose rows are scattered is better gathered only once.
  const View image = windows.view;
  const bool follows_rows = in.abilities().guarded_loads || bounds_all;
  if (guarded && follows_rows && image.layout.strides.back() != 1 && image.shape.back() != 1)
    windows.view = in.copied(image, in.storage(image).type);
  for (size_t i = 0; guarded && i < sweeps.size(); ++i) {
    if (!overhangs(i) && !bounds_all) continue;
    const int64_t size = windows.view.shape[2 + i].constant();
    Layout place{Shape(windows.view.shape.size(), 0), 0};
    place.strides[2 + i] = 1;
    windows.bounds.push_back({place, size});
  }
  return windows.rearranged([&](View view) {
    for (size_t i = 0; i < sweeps.size(); ++i) {
      view = narrowed(view, 2 + i, sweeps[i].first, sweeps[i].outputs);
      view.shape.emplace_back(sweeps[i].kernel);
      view.layout.strides.push_back(view.layout.strides[2 + i] * sweeps[i].dilation);
      view.layout.strides[2 + i] *= sweeps[i].stride;
    }
    return view;
  });
}

// Whether a reduction over the windows reads them through guards.
bool guards_taps(const Lowering& in, const std::vector<Sweep>& sweeps) {
  const auto compact = [](const Sweep& sweep) {
    return sweep.kernel <= 11 && sweep.dilation <= 4 && sweep.stride <= 4;
  };
  return in.abilities().guarded_loads ||
         (in.abilities().prefers_rows && std::ranges::all_of(sweeps, compact));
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

// Adds the program, with `op` of `terms` over its last `spatial` axes, divided by `divisor`.
View reduce_windows(Lowering& in, Builder& b, tn_op op, Register terms, size_t spatial,
                    int64_t divisor = 1) {
  const Shape kept(b.shape().begin(), b.shape().end() - spatial);
  std::vector<int64_t> axes(spatial);
  std::iota(axes.begin(), axes.end(), kept.size());
  View result = in.temporary(in.node().type, kept);
  const Register total = b.reduce(op, terms, axes);
  b.store(with_axes_inserted(result, kept.size(), Shape(spatial, 1)),
          divisor == 1 ? total : b.div(total, b.real(static_cast<double>(divisor))));
  in.add(b.take());
  return result;
}

// Multiplies the windows by weights [groups, filters..., channels, kernel...], and returns
// [batch, groups, filters..., outputs...].
View correlate(Lowering& in, const std::vector<Sweep>& sweeps, const View& weights) {
  const int64_t groups = weights.shape[0].constant(), spatial = std::ssize(sweeps);
  const Shape filters(weights.shape.begin() + 1, weights.shape.end() - spatial - 1);
  const Size& channels = weights.shape.end()[-spatial - 1];

  // Each filter meets one channel, and a product would have hardly any columns.
  const bool depthwise = channels == 1 && product(filters).constant() <= (groups > 1 ? 4 : 1);
  const PaddedView windows = sliding_windows(
      in, sweeps, depthwise ? guards_taps(in, sweeps) : in.abilities().guarded_loads, TN_F32, 0);
  if (depthwise) {
    const PaddedView repeated =
        windows.rearranged([&](const View& view) { return with_axes_inserted(view, 2, filters); });
    Builder b = in.program(repeated.view.shape);
    const Register pixel = b.load(repeated);
    const View taps = with_axes_inserted(weights, 1 + filters.size(), Shape(spatial - 1, 1));
    return reduce_windows(in, b, TN_OP_ADD, b.mul(pixel, b.load(taps)), spatial);
  }

  // [groups, batch, outputs..., channels, kernel...] by [groups, columns, depth].
  const PaddedView patches = windows.rearranged([&](const View& view) {
    return with_axis_moved(with_axis_moved(in_channel_groups(view, 1, groups), 2, 2 + spatial), 1,
                           0);
  });
  const Size depth = product(std::span(weights.shape).last(1 + spatial));
  const View result =
      add_matmul(in, patches, 1 + spatial, in.reshape(weights, {groups, product(filters), depth}));
  return with_axis_split(with_axis_moved(with_axis_moved(result, 0, 1), 2 + spatial, 2), 2,
                         filters);
}

// On one axis of a transposed convolution, the taps that meet a result are every `tap_step`th.
// Each such set is a filter of its own, called a phase. These are `count` phases from the tap
// `first_tap` on that are equally long, and so share their windows.
struct Phases {
  int64_t first_tap, count, tap_step;
  Sweep sweep;
  int64_t first_result, last_result;  // which may lie outside the output
  int64_t window_step, phase_step;    // between results
};

int64_t divided_down(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

std::vector<Phases> phases_of(const Lowering& in, size_t i) {
  const int64_t stride = in.integers(TN_ATTR_STRIDES)[i];
  const int64_t dilation = in.integers(TN_ATTR_DILATION)[i];
  const int64_t kernel = in.input(1).shape[2 + i].constant(), size = in.shape()[2 + i].constant();
  const int64_t common = std::gcd(stride, dilation), step = stride / common;
  std::vector<Phases> all;
  const auto add = [&](int64_t first_tap, int64_t count, int64_t taps) {
    // Window w yields the results from w * stride + low to w * stride + high.
    const int64_t low = first_tap * dilation - in.integers(TN_ATTR_PADDING)[i];
    const int64_t high = low + (count - 1) * dilation;
    const int64_t first = -divided_down(high, stride), last = divided_down(size - 1 - low, stride);
    if (count == 0 || taps == 0 || last < first) return;
    const Sweep sweep{first - (taps - 1) * dilation / common, 1, last - first + 1, taps,
                      dilation / common};
    all.push_back({first_tap, count, step, sweep, first * stride + low, last * stride + high,
                   stride, dilation});
  };
  add(0, kernel % step, kernel / step + 1);
  add(kernel % step, step - kernel % step, kernel / step);
  return all;
}

// Stores the results of one choice of phases for each axis. `output` has room around it for them.
void correlate_phases(Lowering& in, const std::vector<Phases>& chosen, const View& output) {
  const int64_t groups = in.integer(TN_ATTR_GROUPS), spatial = std::ssize(chosen);
  View weights = with_axis_moved(in_channel_groups(in.input(1), 0, groups), 2, 1);
  View places = in_channel_groups(output, 1, groups);
  std::vector<Sweep> sweeps;
  const auto split = [](View view, int64_t axis, int64_t first, const Shape& sizes,
                        const Shape& steps) {
    const Size stride = view.layout.strides[axis];
    view = with_axis_split(narrowed(view, axis, first, 1), axis, sizes);
    for (size_t i = 0; i < 2; ++i) view.layout.strides[axis + i] = stride * steps[i];
    return view;
  };
  for (int64_t i = 0; i < spatial; ++i) {
    const Phases& phases = chosen[i];
    const int64_t axis = 3 + 2 * i;
    weights = split(weights, axis, phases.first_tap, {phases.sweep.kernel, phases.count},
                    {phases.tap_step, 1});
    weights = with_axis_moved(flipped(weights, axis), axis + 1, 2 + i);
    places = split(places, axis, phases.first_result, {phases.sweep.outputs, phases.count},
                   {phases.window_step, phases.phase_step});
    sweeps.push_back(phases.sweep);
  }
  View result = correlate(in, sweeps, weights);
  for (int64_t i = 0; i < spatial; ++i)
    result = with_axis_moved(result, 3 + spatial + i, 3 + 2 * i);
  in.copy(places, result);
}

// Calls correlate_phases() for each way to choose among the phases of each axis.
void correlate_all(Lowering& in, const std::vector<std::vector<Phases>>& axes, const View& output,
                   const std::vector<Phases>& chosen = {}) {
  if (chosen.size() == axes.size()) return correlate_phases(in, chosen, output);
  for (const Phases& phases : axes[chosen.size()]) {
    std::vector<Phases> longer = chosen;
    longer.push_back(phases);
    correlate_all(in, axes, output, longer);
  }
}

// Products that fill alternate elements of the output would each write all of its memory. So each
// phase gets a dense plane of its own, and a last pass interleaves them. Without dilation or gaps,
// window w of phase p yields the result w * stride + p - padding.
View convolve_into_planes(Lowering& in, std::vector<std::vector<Phases>> axes) {
  const auto strides = in.integers(TN_ATTR_STRIDES), padding = in.integers(TN_ATTR_PADDING);
  int64_t elements = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    int64_t windows = (in.shape()[2 + i].constant() - 1 + padding[i]) / strides[i] + 1;
    if (elements == 1 && windows > 32) windows = (windows + 3) / 4 * 4;  // for whole vectors
    for (Phases& phases : axes[i]) {
      phases.sweep.first = 1 - phases.sweep.kernel;
      phases.sweep.outputs = windows;
      phases.window_step = elements;
    }
    elements *= windows;
  }
  Builder b = in.program(in.shape());
  Register at = b.integer(0);
  for (size_t i = axes.size(); i-- > 0;) {
    for (Phases& phases : axes[i]) {
      phases.first_result = phases.first_tap * elements;
      phases.phase_step = elements;
    }
    const Register place = b.add(b.position(static_cast<int64_t>(2 + i)), b.integer(padding[i]));
    const Register window = b.div(place, b.integer(strides[i]));
    const Register phase = b.sub(place, b.mul(window, b.integer(strides[i])));
    at = b.add(at, b.mul(window, b.integer(axes[i][0].window_step)));
    at = b.add(at, b.mul(phase, b.integer(elements)));
    elements *= strides[i];
  }
  View planes = in.temporary(TN_F32, {in.shape()[0], in.shape()[1], elements});
  planes.shape.resize(2);
  planes.shape.resize(in.shape().size(), 1);
  planes.layout.strides.resize(in.shape().size(), 1);
  correlate_all(in, axes, planes);
  return in.yield(b, b.load(planes, Builder::Index{at, 1, elements}));
}

View convolve_transposed(Lowering& in) {
  std::vector<std::vector<Phases>> axes;
  Shape whole = in.shape(), before;
  bool has_gaps = false, dilates = false;
  for (size_t i = 0; i < in.shape().size() - 2; ++i) {
    int64_t first = 0, last = in.shape()[2 + i].constant() - 1, count = 0;
    for (const Phases& phases : axes.emplace_back(phases_of(in, i))) {
      first = std::min(first, phases.first_result);
      last = std::max(last, phases.last_result);
      count += phases.count;
    }
    has_gaps = has_gaps || count < in.integers(TN_ATTR_STRIDES)[i];
    dilates = dilates || in.integers(TN_ATTR_DILATION)[i] > 1;
    whole[2 + i] = last - first + 1;
    before.emplace_back(-first);
  }
  if (in.abilities().dense_stores && axes.back().size() > 1 && !has_gaps && !dilates)
    return convolve_into_planes(in, axes);
  View output = has_gaps ? in.filled(TN_F32, whole, 0) : in.temporary(TN_F32, whole);
  for (size_t i = 0; i < before.size(); ++i)
    output = narrowed(output, 2 + i, before[i], in.shape()[2 + i]);
  correlate_all(in, axes, output);
  return output;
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

Register blend(Builder& b, Register low, Register high, Register share) {
  const Register kept = b.mul(low, b.sub(b.real(1), share));
  return b.add(kept, b.mul(high, share));
}

View resize_axis(Lowering& in, View image, int64_t axis, tn_type type) {
  const auto mode = static_cast<tn_resize_mode>(in.integer(TN_ATTR_MODE));
  const Size size = std::exchange(image.shape[axis], 1);
  Shape shape = image.shape;
  shape[axis] = in.shape()[axis];
  Builder b = in.program(shape);
  const Taps taps = taps_of(b, axis, size.constant(), mode);
  const auto pixel = [&](Register place) {
    return b.load(image, Builder::Index{place, image.layout.strides[axis], size});
  };
  const Register low = pixel(taps.low);
  View result = in.temporary(type, shape);
  b.store(result, mode == TN_RESIZE_NEAREST ? low : blend(b, low, pixel(taps.high), taps.share));
  in.add(b.take());
  return result;
}

// Columns are picked one by one, and so while the image has the fewer rows.
View resize_by_axes(Lowering& in) {
  const View image = in.contiguous(in.input(0));
  const int64_t rows = std::ssize(image.shape) - 2, columns = rows + 1;
  const bool shrinks = in.shape()[rows].constant() < image.shape[rows].constant();
  const tn_type between = in.integer(TN_ATTR_MODE) == TN_RESIZE_NEAREST ? in.node().type : TN_F32;
  return resize_axis(in, resize_axis(in, image, shrinks ? rows : columns, between),
                     shrinks ? columns : rows, in.node().type);
}

}  // namespace

View lower_convolution(Lowering& in) {
  if (in.node().op == TN_OP_CONV_TRANSPOSE) return convolve_transposed(in);
  const View& weights = in.input(1);
  return in.reshape(correlate(in, sweeps_of(in, std::span(weights.shape).subspan(2)),
                              in_channel_groups(weights, 0, in.integer(TN_ATTR_GROUPS))),
                    in.shape());
}

View lower_pooling(Lowering& in) {
  const bool mean = in.node().op == TN_OP_MEAN_POOL;
  const Shape kernel(in.integers(TN_ATTR_KERNEL).begin(), in.integers(TN_ATTR_KERNEL).end());
  const std::vector<Sweep> sweeps = sweeps_of(in, kernel);
  const PaddedView windows =
      sliding_windows(in, sweeps, guards_taps(in, sweeps), in.node().type, mean ? 0 : -INFINITY);
  Builder b = in.program(windows.view.shape);
  return reduce_windows(in, b, mean ? TN_OP_ADD : TN_OP_MAXIMUM, b.load(windows), kernel.size(),
                        mean ? product(kernel).constant() : 1);
}

View lower_resize(Lowering& in) {
  if (in.abilities().prefers_rows) return resize_by_axes(in);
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

  const auto along = [&](Register row) {
    const Register left = pixel(row, columns.low);
    return blend(b, left, pixel(row, columns.high), columns.share);
  };
  const Register upper = along(rows.low);
  return in.yield(b, blend(b, upper, along(rows.high), rows.share));
}

}  // namespace tenon::sdk
