#include "apps/model/sampler.h"

#include <cmath>

#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

// How often each of four tokens is drawn, when their probabilities are 0.1, 0.4, 0.2 and 0.3.
Row drawn_shares(const model::Sampling& sampling) {
  const std::vector<float> logits{std::log(1.F), std::log(4.F), std::log(2.F), std::log(3.F)};
  model::Sampler sampler(sampling, 4);
  constexpr int draws = 40000;
  Row shares(4);
  for (int i = 0; i < draws; ++i) shares[sampler.choose(logits)] += 1.0 / draws;
  return shares;
}

auto shares_near(const Row& expected) {
  return testing::Pointwise(testing::DoubleNear(0.01), expected);
}

TEST(Sampler, DrawsByProbability) {
  EXPECT_THAT(drawn_shares({0, 1, 0, 1}), shares_near({0.1, 0.4, 0.2, 0.3}));
}

TEST(Sampler, TemperatureOneHalfSquaresTheProbabilities) {
  EXPECT_THAT(drawn_shares({0, 1, 0, 0.5}), shares_near({1. / 30, 16. / 30, 4. / 30, 9. / 30}));
}

TEST(Sampler, TopPKeepsTheFewestTokensThatReachIt) {
  EXPECT_THAT(drawn_shares({0, 0.65, 0, 1}), shares_near({0, 4. / 7, 0, 3. / 7}));
  EXPECT_THAT(drawn_shares({0, 0, 0, 1}), shares_near({0, 1, 0, 0}));
}

TEST(Sampler, MinPIsAShareOfTheLikeliest) {
  EXPECT_THAT(drawn_shares({0, 1, 0.4, 1}), shares_near({0, 4. / 9, 2. / 9, 3. / 9}));
}

TEST(Sampler, TopPCountsTheTokensThatMinPDrops) {
  EXPECT_THAT(drawn_shares({0, 0.75, 0.4, 1}), shares_near({0, 4. / 9, 2. / 9, 3. / 9}));
}

TEST(Sampler, RefusesLogitsThatAreNotFinite) {
  model::Sampler sampler({}, 3);
  EXPECT_THROW(sampler.choose(std::vector<float>{1, NAN, 2}), tn::Error);
  EXPECT_THROW(sampler.choose(std::vector<float>{1, INFINITY, 2}), tn::Error);
  EXPECT_EQ(sampler.choose(std::vector<float>{-INFINITY, -INFINITY, 2}), 2);
}

}  // namespace
}  // namespace tenon::test
