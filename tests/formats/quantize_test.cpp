#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "common/quantize/encode.h"
#include "common/types.h"

namespace tenon::test {
namespace {

using Floats = std::vector<float>;

struct Bound {
  tn_type type;
  double plain;  // ggml's relative error on bell_values(), without and with uneven_importance()
  double weighed;
};

// Sums of twelve uniform numbers, from a generator that gives the same on every system.
Floats bell_values(size_t count = 16384) {
  std::mt19937 random(1);
  Floats values(count, -6);
  for (float& value : values) {
    for (int i = 0; i < 12; ++i) value += static_cast<float>(random() >> 16) / 65536;
  }
  return values;
}

Floats uneven_importance() {
  Floats importance(256);
  for (size_t i = 0; i < importance.size(); ++i) importance[i] = static_cast<float>(1 << i * i % 7);
  return importance;
}

Floats round_trip(tn_type type, const Floats& values, const Floats& importance = {}) {
  return visit_format(type, [&]<class F>(F /*format*/) {
    Floats decoded;
    std::vector<u8> block(blocks::block_bytes<F>, 0xff);
    for (size_t first = 0; first < values.size(); first += F::size) {
      blocks::encode_block<F>(
          &values[first], importance.empty() ? nullptr : &importance[first % 256], block.data());
      const auto header = blocks::read_header<F>(block.data());
      for (int i = 0; i < F::size; ++i) {
        decoded.push_back(blocks::value_of<F>(header, i, blocks::read_code<F>(block.data(), i)));
      }
    }
    return decoded;
  });
}

double weighed_error(const Floats& actual, const Floats& values, const Floats& importance = {1}) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    error += importance[i % importance.size()] * std::pow(actual[i] - values[i], 2);
    size += importance[i % importance.size()] * std::pow(values[i], 2);
  }
  return std::sqrt(error / size);
}

class Encoding : public testing::TestWithParam<Bound> {
 protected:
  const tn_type type = GetParam().type;
};

TEST_P(Encoding, IsNoWorseThanGgml) {
  const Floats values = bell_values();
  const Floats importance = uneven_importance();
  EXPECT_LE(weighed_error(round_trip(type, values), values), GetParam().plain);
  EXPECT_LE(weighed_error(round_trip(type, values, importance), values, importance),
            GetParam().weighed);
}

TEST_P(Encoding, KeepsItsPrecisionAtAnyUsualScale) {
  for (const float scale : {2e-3F, 1e4F, -1.0F}) {
    Floats values = bell_values(2048);
    for (float& value : values) value *= scale;
    EXPECT_LT(weighed_error(round_trip(type, values), values), 1.15 * GetParam().plain) << scale;
  }
}

TEST_P(Encoding, TakesFlatAndSparseBlocks) {
  EXPECT_EQ(round_trip(type, Floats(256)), Floats(256));
  // IQ4's table has no zero: beside a spike of 127, 31 elements are 1.
  const double limit = type == TN_IQ4_NL || type == TN_IQ4_XS ? 0.044 : 0.01;
  Floats spike(256);
  spike[77] = -3;
  for (const Floats& values : {Floats(256, 1), Floats(256, -0.375F), spike}) {
    for (const Floats& importance : {Floats(), Floats(256), spike}) {
      EXPECT_LT(weighed_error(round_trip(type, values, importance), values), limit);
    }
  }
}

TEST_P(Encoding, KeepsFiniteValuesFiniteAndShowsOthers) {
  for (const float scale : {1e-42F, 1e-30F, 1e-9F, 1e9F, 5e37F}) {
    Floats values = bell_values(256);
    for (float& value : values) value *= scale;
    EXPECT_LE(weighed_error(round_trip(type, values), values), 1) << scale;
  }
  for (const float fault : {NAN, -NAN, INFINITY, -INFINITY}) {
    Floats values = bell_values(256);
    values[3] = fault;
    EXPECT_FALSE(std::isfinite(round_trip(type, values)[3])) << fault;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Format, Encoding,
    testing::Values(Bound{TN_Q4_0, 0.08501, 0.07653}, Bound{TN_Q4_1, 0.07770, 0.06385},
                    Bound{TN_Q5_0, 0.04179, 0.03794}, Bound{TN_Q5_1, 0.03709, 0.03073},
                    Bound{TN_Q8_0, 0.00522, 0.00521}, Bound{TN_Q2_K, 0.29512, 0.23635},
                    Bound{TN_Q3_K, 0.14921, 0.13263}, Bound{TN_Q4_K, 0.07057, 0.06481},
                    Bound{TN_Q5_K, 0.03565, 0.03264}, Bound{TN_Q6_K, 0.01749, 0.01575},
                    Bound{TN_IQ4_NL, 0.07562, 0.06999}, Bound{TN_IQ4_XS, 0.07620, 0.07085},
                    Bound{TN_MXFP4, 0.11446, 0.11340}),
    [](const auto& each) { return type_info(each.param.type).name; });

}  // namespace
}  // namespace tenon::test
