// The fused groups of an 8B model, at their real sizes, against the float64 reference. Only at such
// sizes do blocks take several pieces each and rings go round many times.
#include <gtest/gtest.h>

#include "apps/conform/cases/sampled_rows.h"
#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/runner.h"

namespace tenon::conform {
namespace {

constexpr int64_t wide = 4096;
constexpr int64_t inner = 14336;

tn::Value projected(Sketch& s, tn::Value x, tn_type type, int64_t columns) {
  return linear(x, s.constant(type, {columns, x.dim(-1)}, weight_data(x.dim(-1))));
}

tn::Value normalised(Sketch& s, SampledRows& tokens) {
  return rms_norm(tokens.input(TN_F32, {wide}), -1, 1e-5) *
         s.constant(TN_F32, {wide}, uniform(0.5, 1.5));
}

std::vector<Scenario> full_size_scenarios() {
  std::vector<Scenario> all;
  // Each list of runs gets a plan, whose bounds choose its kernels.
  const auto add = [&](const std::string& name, const std::vector<Runs>& plans,
                       const std::function<void(Sketch&)>& build) {
    for (const Runs& runs : plans) all.push_back({"full size", name, runs, build});
  };
  const std::vector<Runs> steps{sweep("n", {1, 16, 33, 512}), sweep("n", {2, 4, 7, 16})};
  for (const tn_type type : {TN_Q4_K, TN_Q4_0, TN_F16}) {
    const std::string name = tn_type_name(type);
    const auto projections = [=](Sketch& s, bool halves) {
      SampledRows tokens(s);
      const tn::Value x = normalised(s, tokens);
      const tn::Value positions = tokens.input(TN_I32, {}, counting(0));
      const auto heads = [&](tn_type of, int64_t count) {
        return reshape(projected(s, x, of, count * 128), {x.dim(0), count, 128});
      };
      tokens.output(rope(heads(type, 32), positions, {.halves = halves}));
      tokens.output(cast(rope(heads(type, 8), positions, {.halves = halves}), TN_F16));
      tokens.output(cast(heads(type == TN_Q4_K ? TN_Q6_K : type, 8), TN_F16));
    };
    add(name + " queries, keys and values", steps, [=](Sketch& s) { projections(s, false); });
    // Here the sections of one kernel have different numbers of streams.
    add(name + " queries, keys and values, turned by halves", {sweep("n", {1, 3, 16, 32})},
        [=](Sketch& s) { projections(s, true); });
    add(name + " gate", steps, [=](Sketch& s) {
      SampledRows tokens(s);
      const tn::Value x = normalised(s, tokens);
      const tn::Value gate = silu(projected(s, x, type, inner));
      tokens.output(gate * projected(s, x, type, inner));
    });
  }
  for (const tn_type type : {TN_Q4_K, TN_Q6_K, TN_Q8_0}) {
    for (const int64_t depth : {wide, inner}) {
      add(std::string(tn_type_name(type)) + " residual from " + std::to_string(depth), steps,
          [=](Sketch& s) {
            SampledRows tokens(s);
            const tn::Value change = projected(s, tokens.input(TN_F32, {depth}), type, wide);
            tokens.output(tokens.input(TN_F32, {wide}) + change);
          });
    }
  }
  add("logits", {sweep("n", {1, 2, 16})}, [](Sketch& s) {
    SampledRows tokens(s);
    tokens.output(projected(s, normalised(s, tokens), TN_Q6_K, 128256));
  });
  add("attention", {{"n=1 length=256", "n=1 length=8192", "n=16 length=256", "n=512 length=512"}},
      [](Sketch& s) {
        const tn::Value queries = s.input(TN_F32, {s.symbol("n"), 32, 128});
        const tn::Value keys = s.input(TN_F16, {8192, 8, 128});
        const tn::Value values = s.input(TN_F16, {8192, 8, 128});
        const tn::Value length =
            s.input(TN_I32, {1}, exactly({static_cast<double>(s.number("length"))}));
        s.output(attention(queries, keys, values, {.causal = true, .lengths = length}));
      });
  return all;
}

// A test for each plan, since the reference takes long at these sizes.
class FullSize : public testing::TestWithParam<size_t> {};

TEST_P(FullSize, TheGroupMatchesTheReference) {
  tn::Device best = tn::Device::best();
  if (best.info().kind != TN_DEVICE_GPU) GTEST_SKIP() << "there is no GPU";
  const std::vector<Scenario> scenarios{full_size_scenarios()[GetParam()]};
  const std::vector<Case> cases = select_cases(scenarios, {});
  const std::vector<Outcome> outcomes = run_cases(cases, {[&] { return best; }, 1});
  ASSERT_FALSE(cases.empty());
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(outcomes[i].verdict, Verdict::passed) << cases[i].name << ": " << outcomes[i].message;
  }
}

INSTANTIATE_TEST_SUITE_P(Plans, FullSize, testing::Range<size_t>(0, full_size_scenarios().size()));

}  // namespace
}  // namespace tenon::conform
