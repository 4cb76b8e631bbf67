// Runs a test on every device that can run plans.
#pragma once

#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

namespace tenon::conform {

class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device = tn::Device::open(GetParam());
    } catch (const tn::Error& error) {
      if (std::string(GetParam()) == "cpu") throw;
      GTEST_SKIP() << error.what();
    }
    if (*device.info().cannot_plan != 0) GTEST_SKIP() << device.info().cannot_plan;
  }

  tn::Device device;
};

#define TN_TEST_ON_EACH_DEVICE(Fixture)                                     \
  INSTANTIATE_TEST_SUITE_P(Device, Fixture, testing::Values("cpu", "cuda"), \
                           [](const auto& backend) { return backend.param; })

}  // namespace tenon::conform
