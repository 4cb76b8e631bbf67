// The reference's tensors: row-major float64, whatever their type.
#pragma once

#include <tenon/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenon::conform {

using Sizes = std::vector<int64_t>;
using Values = std::vector<double>;
using Bytes = std::vector<uint8_t>;

struct Array {
  tn_type type = TN_F32;
  Sizes shape;
  Values values;
  double error = 0;  // the root mean square by which a backend may differ; 0 if it must be exact
};

// Such as "[2,n]", where n is any symbolic size.
std::string shape_text(const Sizes& shape);
int64_t product(std::span<const int64_t> sizes);
Sizes row_major_strides(const Sizes& shape);

// Strides that read an array of `shape` as if it were broadcast to `target`.
Sizes broadcast_strides(const Sizes& shape, const Sizes& target);

// Where each element of a strided window lies, in the window's row-major order.
Sizes window_offsets(const Sizes& shape, const Sizes& strides, int64_t start = 0);
Values read_window(const Array& x, const Sizes& shape, const Sizes& strides, int64_t start = 0);
Values broadcast_values(const Array& x, const Sizes& target);

// The root mean square of the finite values; 0 if there are none.
double root_mean_square(std::span<const double> values);

// The nearest value of `type`, by tn_cast()'s rules for a float. A quantised type keeps `x`.
double round_to(tn_type type, double x);

// The same by the rules for an integer, which wraps.
double wrap_to(tn_type type, int64_t x);

// Between values and a type's bytes. Only plain types can be encoded.
Bytes encode(tn_type type, const Values& values);
Values decode(tn_type type, std::span<const uint8_t> bytes);

}  // namespace tenon::conform
