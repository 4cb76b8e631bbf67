// The conformance suite on the shipped plugins, and proof that it can fail.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <thread>

#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/runner.h"
#include "apps/conform/harness/trial.h"
#include "common/op_table.h"

namespace tenon::conform {
namespace {

using testing::HasSubstr;

struct Results {
  std::vector<Case> cases;
  std::vector<Outcome> outcomes;

  int count(Verdict verdict) const {
    return static_cast<int>(std::count_if(outcomes.begin(), outcomes.end(),
                                          [&](const Outcome& o) { return o.verdict == verdict; }));
  }
  std::string messages(Verdict verdict) const {
    std::string text;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (outcomes[i].verdict == verdict) text += cases[i].name + ": " + outcomes[i].message + "\n";
    }
    return text;
  }
};

Results run_selection(const Selection& selection, const RunOptions& options) {
  const std::vector<Case> cases = select_cases(standard_suite().scenarios(), selection);
  return {cases, run_cases(cases, options)};
}

void expect_all_pass(const tn::Device& device, const Selection& selection) {
  const unsigned jobs = std::thread::hardware_concurrency();
  const Results results = run_selection(selection, {[&] { return device; }, jobs});
  EXPECT_EQ(results.count(Verdict::passed), results.cases.size())
      << results.messages(Verdict::failed) << results.messages(Verdict::unsupported);
}

tn::Device open_plugin(const char* path, const std::string& options = "") {
  const tn::Runtime runtime = tn::Runtime::create({.search = false});
  runtime.load_plugin(path);
  return tn::Device::best(options, runtime);
}

TEST(Conformance, PassesOnAnOddNumberOfThreads) {
  expect_all_pass(tn::Device::open("cpu", "threads=5"), {.sample = 2000});
}

TEST(Conformance, PassesOnAGpu) {
  const tn::Device best = tn::Device::best();
  if (best.info().kind != TN_DEVICE_GPU) GTEST_SKIP() << "there is no GPU";
  expect_all_pass(best, {});
}

TEST(Conformance, PassesOnTheExamplePluginForWhatItClaims) {
  const Results results = run_selection({}, {[] { return open_plugin(EXAMPLE_PLUGIN); }});
  EXPECT_EQ(results.messages(Verdict::failed), "");
  EXPECT_GT(results.count(Verdict::passed), 100);
  EXPECT_EQ(results.count(Verdict::not_run), 0);
}

class CpuTarget : public testing::TestWithParam<const char*> {};

TEST_P(CpuTarget, Passes) {
  tn::Device device;
  try {
    device = tn::Device::open("cpu", std::string("target=") + GetParam());
  } catch (const tn::Error& error) {
    GTEST_SKIP() << error.what();
  }
  // Under sanitizers the whole suite takes minutes for each target.
  expect_all_pass(device, TENON_SANITIZED ? Selection{.sample = 150} : Selection{});
}

INSTANTIATE_TEST_SUITE_P(Conformance, CpuTarget,
                         testing::Values("sse4", "avx2", "avx2-vnni", "avx512", "avx512-vnni",
                                         "avx512-bf16", "amx"));

TEST(Conformance, HasThousandsOfCasesWithDistinctNames) {
  const std::vector<Case> cases = select_cases(standard_suite().scenarios(), {});
  std::set<std::string> names;
  for (const Case& each : cases) EXPECT_TRUE(names.insert(each.name).second) << each.name;
  EXPECT_GE(cases.size(), 5000);
}

TEST(Conformance, UsesEveryOp) {
  const auto as_input = [](const tn::Graph& graph, const Leaf& leaf) {
    if (leaf.op != TN_OP_STATE) return graph.input(leaf.name, leaf.type, leaf.shape);
    return graph.state(tn::Tensor(tn::Device::open("cpu"), leaf.type, leaf.shape));
  };
  std::set<tn_op> used{TN_OP_CONSTANT, TN_OP_CUSTOM};
  for (const Scenario& scenario : standard_suite().scenarios()) {
    if (!scenario.build) continue;
    const Sketch sketch(scenario, scenario.runs[0], Sketch::Dims::symbolic, as_input);
    for (const tn::Value value : sketch.graph().values()) used.insert(value.op());
  }
  for (const OpInfo& op : op_table) EXPECT_TRUE(used.contains(op.op)) << op.name;
}

TEST(Conformance, SelectsByPatternAndSpreadsASample) {
  const auto names = [](const Selection& selection) {
    std::vector<std::string> all;
    for (const Case& each : select_cases(standard_suite().scenarios(), selection)) {
      all.push_back(each.name);
    }
    return all;
  };
  EXPECT_THAT(names({{"^broadcast/sub F32 [n,64]*n=6"}, {"offset"}}),
              testing::ElementsAre("broadcast/sub F32 [n,64] [64]/n=6 strided"));
  std::set<std::string> families;
  for (const Scenario& scenario : standard_suite().scenarios()) families.insert(scenario.family);
  const std::vector<std::string> sample = names({.sample = families.size()});
  EXPECT_EQ(sample.size(), families.size());
  for (const std::string& name : sample) families.erase(name.substr(0, name.find('/')));
  EXPECT_THAT(families, testing::IsEmpty());
}

Results run_with_fault(const std::string& fault, bool isolate = false) {
  const auto open = [&] { return open_plugin(WRONG_PLUGIN, "fault=" + fault); };
  return run_selection({{"^contract/buffer", "^unary/exp F32", "^unary/log F32"}, {"strided"}},
                       {open, 1, true, isolate});
}

TEST(WrongPlugin, PassesWhatItClaimsWhenItHasNoFault) {
  const Results results = run_with_fault("none");
  EXPECT_EQ(results.messages(Verdict::failed), "");
  EXPECT_EQ(results.count(Verdict::passed), 10);
  EXPECT_EQ(results.count(Verdict::unsupported), 5);
  EXPECT_THAT(results.messages(Verdict::unsupported), HasSubstr("only exp of an F32 vector"));
}

TEST(WrongPlugin, IsCaughtInEachFault) {
  const std::map<std::string, std::string> reports{
      {"imprecise", "n=1031: y0: error 3e-05 (allowed 1e-05)"},
      {"skips", "1 of 64 wrong, first [63] is -nan"},
      {"overruns", "y0: a stray write at byte 28 of 28"},
      {"clobbers", "x0 was changed"},
      {"wavers", "a second run gave other bits"},
      {"underfills", "a fill and a copy change their range"}};
  for (const auto& [fault, report] : reports) {
    EXPECT_THAT(run_with_fault(fault).messages(Verdict::failed), HasSubstr(report)) << fault;
  }
}

TEST(WrongPlugin, StopsTheSuiteAtTheCaseThatLosesTheDevice) {
  const Results results = run_with_fault("dies");
  EXPECT_EQ(results.count(Verdict::failed), 1);
  EXPECT_THAT(results.messages(Verdict::failed), HasSubstr("exp F32/n=64: the device is lost"));
  EXPECT_EQ(results.count(Verdict::not_run), 7);
}

TEST(WrongPlugin, CostsOnlyItsOwnGraphWhenIsolated) {
  for (const char* fault : {"dies", "crashes"}) {
    const Results results = run_with_fault(fault, true);
    EXPECT_EQ(results.count(Verdict::failed), 1);
    EXPECT_THAT(results.messages(Verdict::failed), HasSubstr("exp F32/n=64: the "));
    EXPECT_EQ(results.count(Verdict::not_run), 2);
    EXPECT_EQ(results.count(Verdict::unsupported), 5);
  }
}

}  // namespace
}  // namespace tenon::conform
