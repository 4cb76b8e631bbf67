// Convolution, pooling and resizing.
#include <tenon/ops.h>

#include <algorithm>
#include <cmath>

#include "apps/conform/reference/node.h"

namespace tenon::conform {
namespace {

// One place of the kernel over one window, as offsets within a channel.
struct Tap {
  int64_t window, kernel, source;
};

Sizes spatial(const Sizes& shape) { return {shape.begin() + 2, shape.end()}; }

// Every tap of a sliding kernel that falls on the source and not on its padding.
std::vector<Tap> taps_of(const Node& node, const Sizes& windows, const Sizes& kernel,
                         const Sizes& source) {
  std::vector<Tap> taps{{0, 0, 0}};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t stride = node.integers(TN_ATTR_STRIDES)[axis];
    const int64_t padding = node.integers(TN_ATTR_PADDING)[axis];
    const int64_t dilation = node.integers(TN_ATTR_DILATION)[axis];
    std::vector<Tap> finer;
    for (const Tap& tap : taps) {
      for (int64_t w = 0; w < windows[axis]; ++w) {
        for (int64_t k = 0; k < kernel[axis]; ++k) {
          const int64_t at = w * stride - padding + k * dilation;
          if (at < 0 || at >= source[axis]) continue;
          finer.push_back({tap.window * windows[axis] + w, tap.kernel * kernel[axis] + k,
                           tap.source * source[axis] + at});
        }
      }
    }
    taps = std::move(finer);
  }
  return taps;
}

// A point between two neighbours on an axis.
struct Between {
  int64_t low, high;
  double fraction;
};

Between source_point(int64_t mode, int64_t i, int64_t from, int64_t to) {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  if (mode == TN_RESIZE_NEAREST) return {i * from / to, i * from / to, 0};
  const double at = mode == TN_RESIZE_BILINEAR
                        ? std::max(0.0, ratio((2 * i + 1) * from, 2 * to) - 0.5)
                        : ratio(i * (from - 1), std::max<int64_t>(to - 1, 1));
  const auto low = static_cast<int64_t>(at);
  return {low, std::min(low + 1, from - 1), at - static_cast<double>(low)};
}

}  // namespace

// The transpose has the same taps, with the roles of its operand and its result exchanged.
Values compute_convolution(const Node& node) {
  const Array& x = node.input(0);
  const Array& weights = node.input(1);
  const bool transposed = node.op == TN_OP_CONV_TRANSPOSE;
  const Sizes& windows = transposed ? x.shape : node.shape;
  const Sizes& source = transposed ? node.shape : x.shape;
  const auto taps = taps_of(node, spatial(windows), spatial(weights.shape), spatial(source));
  const int64_t window_area = product(spatial(windows));
  const int64_t source_area = product(spatial(source));
  const int64_t kernel_area = product(spatial(weights.shape));
  const int64_t filters = weights.shape[0];
  const int64_t depth = weights.shape[1];
  const int64_t filters_in_group = filters / node.integer(TN_ATTR_GROUPS);

  Values values(product(node.shape));
  for (int64_t batch = 0; batch < x.shape[0]; ++batch) {
    for (int64_t pair = 0; pair < filters * depth; ++pair) {
      const int64_t filter = pair / depth;
      const int64_t channel = filter / filters_in_group * depth + pair % depth;
      const int64_t window_start = (batch * filters + filter) * window_area;
      const int64_t source_start = (batch * source[1] + channel) * source_area;
      for (const Tap& tap : taps) {
        int64_t to = window_start + tap.window;
        int64_t from = source_start + tap.source;
        if (transposed) std::swap(to, from);
        values[to] += weights.values[pair * kernel_area + tap.kernel] * x.values[from];
      }
    }
  }
  return values;
}

Values compute_pooling(const Node& node) {
  const Array& x = node.input(0);
  const Sizes kernel = node.integers(TN_ATTR_KERNEL);
  const auto taps = taps_of(node, spatial(node.shape), kernel, spatial(x.shape));
  const int64_t window_area = product(spatial(node.shape));
  const int64_t source_area = product(spatial(x.shape));
  const auto kernel_area = static_cast<double>(product(kernel));
  const bool maximum = node.op == TN_OP_MAX_POOL;
  Values values(product(node.shape), maximum ? -HUGE_VAL : 0);
  for (int64_t plane = 0; plane < x.shape[0] * x.shape[1]; ++plane) {
    for (const Tap& tap : taps) {
      double& value = values[plane * window_area + tap.window];
      const double seen = x.values[plane * source_area + tap.source];
      if (!maximum) {
        value += seen / kernel_area;
      } else if (seen > value || std::isnan(seen)) {
        value = seen;
      }
    }
  }
  return values;
}

Values compute_resize(const Node& node) {
  const Array& x = node.input(0);
  const size_t rank = x.shape.size();
  const int64_t mode = node.integer(TN_ATTR_MODE);
  const int64_t height = node.shape[rank - 2];
  const int64_t width = node.shape[rank - 1];
  Values values(product(node.shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const Between row = source_point(mode, i / width % height, x.shape[rank - 2], height);
    const Between column = source_point(mode, i % width, x.shape[rank - 1], width);
    const auto along = [&](int64_t y) {
      const double* line = &x.values[(i / width / height * x.shape[rank - 2] + y) * x.shape.back()];
      return std::lerp(line[column.low], line[column.high], column.fraction);
    };
    values[i] = std::lerp(along(row.low), along(row.high), row.fraction);
  }
  return values;
}

}  // namespace tenon::conform
