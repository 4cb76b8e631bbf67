// Random graphs: the fused plan, the unfused plan and the reference agree.
#include <rapidcheck.h>

#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/trial.h"
#include "tests/graphs/devices.h"

namespace tenon::conform {
namespace {

class RandomGraphs : public OnEachDevice {};

// A graph of fewer steps is the start of the longer one, so shrinking finds the step at fault.
// RC_PARAMS="seed=N max_success=M" tries other graphs.
TEST_P(RandomGraphs, AgreeWithTheReference) {
  const bool gpu = device.info().kind == TN_DEVICE_GPU;
  setenv("RC_PARAMS", gpu ? "seed=1 max_success=20" : "seed=1 max_success=500", 0);
  EXPECT_TRUE(rc::check([&] {
    const auto seed = *rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()));
    const Scenario scenario = random_scenario(seed, *rc::gen::inRange(1, 25));
    Trial trial(scenario, device);
    for (const std::string& run : scenario.runs) {
      RC_LOG() << scenario.name << "/" << run << "\n";
      trial.run(run);
    }
  }));
}

TN_TEST_ON_EACH_DEVICE(RandomGraphs);

}  // namespace
}  // namespace tenon::conform
