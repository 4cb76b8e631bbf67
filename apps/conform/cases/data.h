// Seeded data for a case's inputs. The same seed gives the same bytes on every machine.
#pragma once

#include <functional>
#include <iterator>
#include <string_view>

#include "apps/conform/reference/array.h"

namespace tenon::conform {

// SplitMix64. The standard library's distributions differ between its versions, and are slow.
class Random {
 public:
  explicit Random(std::string_view seed);
  uint64_t bits();
  double uniform(double low, double high);
  double normal();                           // nearly: a sum of four uniform numbers
  int64_t whole(int64_t low, int64_t high);  // both ends included
  bool one_in(int64_t count) { return whole(1, count) == 1; }

  template <class Range>
  auto pick(const Range& choices) {
    return std::data(choices)[whole(0, std::ssize(choices) - 1)];
  }

 private:
  uint64_t state_ = 0;
};

// Makes `count` values.
using Data = std::function<Values(Random& random, int64_t count)>;

Data normal(double deviation = 1, double mean = 0);
Data uniform(double low, double high);
Data whole(int64_t low, int64_t high);
Data distinct(int64_t below);  // whole numbers from 0, none twice
Data counting(int64_t first);
Data one_of(Values choices);
Data exactly(Values values);  // repeated as needed

// `data`, with about one value in `period` replaced by one of `choices`.
Data sprinkled(Data data, Values choices, int64_t period);

// The whole range of an integer type, or as much of I64 as keeps a product exact in float64.
Data usual_data(tn_type type);

// Zeros, infinities, NaN, ties of rounding, and sizes at which naive formulas overflow.
Values extreme_values(tn_type type);

// The bytes of `count` elements. A quantised type gets random blocks of the same magnitude.
Bytes draw_bytes(tn_type type, int64_t count, const Data& data, Random& random);

}  // namespace tenon::conform
