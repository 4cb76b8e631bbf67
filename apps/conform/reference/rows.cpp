// Reductions, scans, sorts and norms: each maps a row, which runs along some axes, to another.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/conform/reference/node.h"
#include "common/error.h"

namespace tenon::conform {
namespace {

// Where the rows of an array start, and where a row's elements lie from its start.
struct RowLayout {
  RowLayout(const Sizes& shape, const Sizes& axes) {
    Sizes across = shape;
    Sizes along(shape.size(), 1);
    for (const int64_t axis : axes) std::swap(across[axis], along[axis]);
    starts = window_offsets(across, row_major_strides(shape));
    places = window_offsets(along, row_major_strides(shape));
  }
  Sizes starts, places;
};

double total(const Values& row) { return std::accumulate(row.begin(), row.end(), 0.0); }
double average(const Values& row) { return total(row) / static_cast<double>(row.size()); }

double total_of_squares(const Values& row) {
  return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

// The position of the first NaN, or else of the first greatest element of sign * row.
size_t winner(const Values& row, double sign) {
  size_t best = 0;
  for (size_t i = 0; i < row.size() && !std::isnan(row[best]); ++i) {
    if (std::isnan(row[i]) || sign * row[i] > sign * row[best]) best = i;
  }
  return best;
}

Values sorted_order(const Values& row, bool descending) {
  const auto below = [](double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
  Sizes order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return descending ? below(row[b], row[a]) : below(row[a], row[b]);
  });
  return {order.begin(), order.end()};
}

Values shifted(Values row, double by) {
  for (double& x : row) x -= by;
  return row;
}

Values divided(Values row, double by) {
  for (double& x : row) x /= by;
  return row;
}

Values exponentials(Values row) {
  for (double& x : row) x = std::exp(x);
  return row;
}

Values log_softmax_of(const Values& row) {
  const Values below_peak = shifted(row, row[winner(row, 1)]);
  return shifted(below_peak, std::log(total(exponentials(below_peak))));
}

Values rms_norm_of(const Values& row, double epsilon) {
  return divided(row, std::sqrt(total_of_squares(row) / static_cast<double>(row.size()) + epsilon));
}

Values map_row(const Node& node, Values row) {
  switch (node.op) {
    case TN_OP_SUM:
      return {total(row)};
    case TN_OP_MEAN:
      return {average(row)};
    case TN_OP_MAX:
      return {row.at(winner(row, 1))};
    case TN_OP_MIN:
      return {row.at(winner(row, -1))};
    case TN_OP_ARGMAX:
      return {static_cast<double>(winner(row, 1))};
    case TN_OP_ARGMIN:
      return {static_cast<double>(winner(row, -1))};
    case TN_OP_CUMSUM:
      std::partial_sum(row.begin(), row.end(), row.begin());
      return row;
    case TN_OP_ARGSORT:
      return sorted_order(row, node.integer(TN_ATTR_DESCENDING) != 0);
    case TN_OP_TOP_K:
      return sorted_order(row, true);
    case TN_OP_SOFTMAX:
      return exponentials(log_softmax_of(row));
    case TN_OP_LOG_SOFTMAX:
      return log_softmax_of(row);
    case TN_OP_RMS_NORM:
      return rms_norm_of(row, node.real(TN_ATTR_EPSILON));
    case TN_OP_LAYER_NORM:
    case TN_OP_GROUP_NORM:
      return rms_norm_of(shifted(row, average(row)), node.real(TN_ATTR_EPSILON));
    case TN_OP_L2_NORM:
      return divided(row, std::max(std::sqrt(total_of_squares(row)), node.real(TN_ATTR_EPSILON)));
    default:
      fail(TN_INTERNAL_ERROR, "the reference has no op ", node.op);
  }
}

}  // namespace

Values compute_rows(const Node& node) {
  Values values(product(node.shape));
  if (values.empty()) return values;
  Sizes from_shape = node.input(0).shape;
  Sizes to_shape = node.shape;
  Sizes axes{1};
  if (node.op == TN_OP_GROUP_NORM) {
    const int64_t rows = node.shape[0] * node.integer(TN_ATTR_GROUPS);
    from_shape = to_shape = {rows, std::ssize(values) / rows};
  } else {
    axes = node.integers(node.has(TN_ATTR_AXES) ? TN_ATTR_AXES : TN_ATTR_AXIS);
  }

  const RowLayout from(from_shape, axes);
  const RowLayout to(to_shape, axes);
  for (size_t r = 0; r < to.starts.size(); ++r) {
    Values row;
    row.reserve(from.places.size());
    for (const int64_t at : from.places) row.push_back(node.input(0).values[from.starts[r] + at]);
    row = map_row(node, std::move(row));
    for (size_t i = 0; i < to.places.size(); ++i) values[to.starts[r] + to.places[i]] = row[i];
  }
  return values;
}

}  // namespace tenon::conform
