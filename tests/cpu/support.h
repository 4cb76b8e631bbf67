// What the CPU plugin's tests share. The conformance suite holds each op to its contract; these
// tests reach the sizes at which the plugin changes its way of working, on every instruction set.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <span>
#include <tenon/tenon.hpp>

#include "common/types.h"

namespace tenon::cpu_tests {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

// A device for each target that this processor runs. Three threads split work unevenly.
inline std::vector<std::pair<std::string, tn::Device>> all_targets() {
  std::vector<std::pair<std::string, tn::Device>> devices;
  for (const std::string name : {"sse4", "avx2", "avx2-vnni", "avx512", "avx512-vnni",
                                 "avx512-bf16", "amx", "neon", "neon-dot"}) {
    try {
      devices.emplace_back(name, tn::Device::open("cpu", "threads=3,target=" + name));
    } catch (const tn::Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("the choices here are"));
    }
  }
  EXPECT_FALSE(devices.empty());
  return devices;
}

template <class Check>
void on_each_target(Check check) {
  for (const auto& [name, device] : all_targets()) {
    SCOPED_TRACE(name);
    check(device);
  }
}

// From -1 to 1, in steps that F16 and BF16 hold exactly.
inline Floats random_floats(int64_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random() / 16 % 257) / 128 - 1;
  return values;
}

template <class T>
tn::Value constant(const tn::Graph& graph, const tn::Device& device, tn::Type type, tn::Dims shape,
                   const std::vector<T>& values) {
  return graph.constant(tn::Constant(device, type, shape, values));
}

inline Floats evaluate(tn::Value value, const tn::Device& device, tn::Bindings bindings = {}) {
  value.graph().output("result", value);
  return tn::compute(value.graph(), device, bindings)["result"].read<float>();
}

// The relative L2 error.
inline double error_of(const Floats& found, const Doubles& expected) {
  EXPECT_EQ(found.size(), expected.size());
  double error = 0, size = 0;
  for (size_t i = 0; i < std::min(found.size(), expected.size()); ++i) {
    error += (found[i] - expected[i]) * (found[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  return std::sqrt(error / size);
}

// Weights with every bit random, but for scales that are too large or are not numbers.
struct RandomBlocks {
  RandomBlocks(tn::Type type, int64_t count) : bytes(bytes_of(type, count)), values(count) {
    std::minstd_rand random(type);
    visit_format(type, [&]<class F>(F) {
      for (int64_t first = 0; first < count; first += F::size) {
        u8* block = bytes.data() + bytes_of(type, first);
        for (int i = 0; i < blocks::block_bytes<F>; ++i) block[i] = random() >> 8;
        auto header = blocks::read_header<F>(block);
        while (!(std::abs(F::factor(header)) + std::abs(F::min_factor(header)) < 1)) {
          for (size_t i = 0; i < sizeof header; ++i) block[blocks::header_at<F>(i)] = random() >> 8;
          header = blocks::read_header<F>(block);
        }
        for (int i = 0; i < F::size; ++i)
          values[first + i] = blocks::value_of<F>(header, i, blocks::read_code<F>(block, i));
      }
    });
  }

  std::vector<u8> bytes;
  Floats values;
};

inline std::vector<tn::Type> quantized_types() {
  std::vector<tn::Type> types;
  for (const TypeInfo& info : type_table) {
    if (info.block_size > 1) types.push_back(info.type);
  }
  return types;
}

}  // namespace tenon::cpu_tests
