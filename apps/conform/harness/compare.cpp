#include "apps/conform/harness/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "apps/conform/reference/reference.h"

namespace tenon::conform {
namespace {

// One element may be off by this many times the error that is allowed in the mean.
constexpr double outlier_factor = 8;

// A mean over fewer elements than this says little, so the error is spread over this many.
constexpr size_t fewest_elements = 16;

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : HUGE_VAL;
}

std::string index_text(const Sizes& shape, int64_t flat) {
  Sizes index = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] = flat / index[axis] % shape[axis];
  return shape_text(index);
}

Values element_limits(const Array& expected, Judge judge, double scale) {
  Values limits(expected.values.size(), 0);
  if (expected.error == 0) return limits;
  const size_t width = expected.shape.empty() ? 1 : expected.shape.back();
  for (size_t start = 0; start < limits.size(); start += width) {
    const double row = root_mean_square(std::span(expected.values).subspan(start, width));
    for (size_t i = start; i < start + width; ++i) {
      const double size = std::isfinite(expected.values[i]) ? std::abs(expected.values[i]) : 0;
      limits[i] = judge == Judge::each
                      ? 2 * rounding_tolerance(expected.type) * std::max(size, smallest_scale)
                      : outlier_factor * expected.error * std::max({scale, row, size}) / scale;
    }
  }
  return limits;
}

}  // namespace

std::string find_mismatch(const Array& expected, const Values& got, Judge judge) {
  if (got.empty()) return {};
  const double scale = std::max({root_mean_square(expected.values), expected.error, DBL_MIN});
  const Values limits = element_limits(expected, judge, scale);
  double squares = 0;
  size_t wrong = 0;
  size_t shown = 0;  // the first wrong element, or else the worst
  for (size_t i = 0; i < got.size(); ++i) {
    const double off = distance(expected.values[i], got[i]);
    squares += off * off;
    if (wrong == 0 && (off > limits[i] || off > distance(expected.values[shown], got[shown]))) {
      shown = i;
    }
    if (off > limits[i]) ++wrong;
  }
  const double error =
      std::sqrt(squares / static_cast<double>(std::max(got.size(), fewest_elements)));
  if (wrong == 0 && (judge == Judge::each || error <= expected.error)) return {};
  return fmt::format(
      "error {:.2g} (allowed {:.2g}), {} of {} wrong, {} {} is {:.9g} not {:.9g}", error / scale,
      expected.error / scale, wrong, got.size(), wrong == 0 ? "worst" : "first",
      index_text(expected.shape, static_cast<int64_t>(shown)), got[shown], expected.values[shown]);
}

}  // namespace tenon::conform
