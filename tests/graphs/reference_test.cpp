// The judge itself: what the reference allows, and what it does not.
#include <gmock/gmock.h>

#include <cmath>

#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/compare.h"
#include "apps/conform/reference/reference.h"

namespace tenon::conform {
namespace {

// The relative error that the reference allows for `op` on two normal matrices.
double allowed_for(tn_type a, tn_type b, tn::Value (*op)(tn::Value, tn::Value)) {
  const tn::Graph graph;
  NamedArrays leaves;
  Random random("allowed");
  const auto input = [&](const char* name, tn_type type) {
    const Values values = decode(type, draw_bytes(type, 64 * 256, normal(), random));
    leaves[name] = std::make_shared<Array>(Array{type, {64, 256}, values});
    return graph.input(name, type, {64, 256});
  };
  graph.output("y", op(input("a", a), input("b", b)));
  const auto y = run_reference(graph.get(), leaves).at("y");
  return y->error / root_mean_square(y->values);
}

TEST(Reference, AllowsTheDocumentedErrors) {
  EXPECT_EQ(allowed_for(TN_F32, TN_F32, tn::maximum), 0);
  EXPECT_NEAR(allowed_for(TN_F32, TN_F32, tn::add), 1e-5, 1e-9);
  EXPECT_NEAR(allowed_for(TN_F16, TN_F16, tn::mul), 1e-3, 1e-9);
  EXPECT_NEAR(allowed_for(TN_F32, TN_F32, tn::linear), 1e-5, 3e-7);
  EXPECT_NEAR(allowed_for(TN_F32, TN_BF16, tn::linear), 5e-3, 2e-4);
  EXPECT_NEAR(allowed_for(TN_F32, TN_Q4_K, tn::linear), 2e-2, 6e-4);
}

TEST(Reference, FindsOneWrongElementAmongMany) {
  const Array expected{TN_F32, {1000, 100}, Values(100000, 1), 2e-2};
  Values got = expected.values;
  EXPECT_EQ(find_mismatch(expected, got, Judge::whole), "");
  got[4207] = 1.5;
  EXPECT_THAT(find_mismatch(expected, got, Judge::whole),
              testing::HasSubstr("1 of 100000 wrong, first [42,7] is 1.5 not 1"));
}

TEST(Reference, WantsTheSameNansAndInfinities) {
  const Array expected{TN_F32, {3}, {NAN, HUGE_VAL, 1}, 1e-5};
  for (const Judge judge : {Judge::whole, Judge::each}) {
    EXPECT_EQ(find_mismatch(expected, expected.values, judge), "");
    for (const Values& got : {Values{0, HUGE_VAL, 1}, {NAN, -HUGE_VAL, 1}, {NAN, HUGE_VAL, NAN}}) {
      EXPECT_NE(find_mismatch(expected, got, judge), "");
    }
  }
}

TEST(Reference, DrawsBlocksOfTheMagnitudeAskedFor) {
  for (const tn_type type : quantized_types()) {
    Random random("blocks");
    const double size =
        root_mean_square(decode(type, draw_bytes(type, 1 << 16, normal(0.05), random)));
    EXPECT_THAT(size, testing::AllOf(testing::Gt(0.02), testing::Lt(0.1))) << type_text(type);
  }
}

}  // namespace
}  // namespace tenon::conform
