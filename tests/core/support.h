// What the core's tests share.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <tenon/tenon.hpp>

#include "tests/core/plugins/mock.h"

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline testing::AssertionResult fails_with(const std::function<void()>& action, tn_status status,
                                           const std::string& part) {
  try {
    action();
  } catch (const tn::Error& error) {
    if (error.status() == status && contains(error.what(), part))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << tn_status_name(error.status()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

#define EXPECT_FAILS(status, part, ...) EXPECT_TRUE(fails_with([&] { __VA_ARGS__; }, status, part))
#define EXPECT_INVALID(part, ...) EXPECT_FAILS(TN_INVALID_ARGUMENT, part, __VA_ARGS__)

inline tn::Runtime runtime_with(std::initializer_list<const char*> plugins) {
  tn::Runtime runtime = tn::Runtime::create({.search = false});
  for (const char* plugin : plugins) runtime.load_plugin(plugin);
  return runtime;
}

// A tensor of 0, 1, 2...
inline tn::Tensor counting(const tn::Device& device, tn::Dims shape) {
  tn::Tensor tensor(device, tn::f32, shape);
  Floats values(tensor.elements());
  std::iota(values.begin(), values.end(), 0.0F);
  tensor.write(values);
  return tensor;
}

inline tn::Tensor row(const tn::Device& device, const Floats& values) {
  return {device, tn::f32, {static_cast<int64_t>(values.size())}, values};
}

// The CPU, the example plugin and two mock GPUs. Each test ends with none of the mock's objects or
// memory left, and none misused.
class Machine : public testing::Test {
 protected:
  void TearDown() override {
    cpu = example = gpu = gpu1 = {};
    mock.calls_until_failure = mock.refused_op = 0;
    EXPECT_EQ(mock.live_objects.exchange(0), 0);
    EXPECT_EQ(mock.live_bytes.exchange(0), 0);
    EXPECT_EQ(mock.misuses.exchange(0), 0);
  }

  tn::Runtime runtime = runtime_with({CPU_PLUGIN, EXAMPLE_PLUGIN, MOCK_PLUGIN});
  MockControls& mock =
      const_cast<MockControls&>(runtime.extension<MockControls>("mock", "mock.controls.1"));
  tn::Device cpu = tn::Device::open("cpu", {}, runtime);
  tn::Device example = tn::Device::open("example", {}, runtime);
  tn::Device gpu = tn::Device::open("mock:0", {}, runtime);
  tn::Device gpu1 = tn::Device::open("mock:1", {}, runtime);
};
