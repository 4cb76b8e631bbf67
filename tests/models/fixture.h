// A scratch folder, a device, and the `tenon` program run as a user would run it.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/models/reference.h"

namespace tenon::test {

using Words = std::vector<std::string>;

struct Outcome {
  int code = 0;
  std::string out;
  std::string err;

  // Members of the JSON on stdout, by pointers such as "/0/avg_ts".
  double number(const std::string& pointer) const;
  size_t count(const std::string& pointer) const;
  std::string text(const std::string& pointer) const;
  std::vector<int32_t> tokens(const std::string& pointer) const;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Success if the command exited with `code`, printed no result and said all of `phrases`.
testing::AssertionResult failed_with(const Outcome& outcome, const Words& phrases, int code = 1);

std::string read_bytes(const std::string& path);
void write_bytes(const std::string& path, const std::string& bytes);
std::vector<float> read_floats(const std::string& path, const std::string& tensor);

// Letters and spaces, each of which is one token of a TinyModel.
std::string random_text(size_t length, uint32_t seed = 1);
std::vector<int32_t> tokens_of(const std::string& text, bool bos);

// Runs in a folder of its own, on the CPU.
class InFolder : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // `prefix` is shell text that goes before the program, such as "ulimit -f 1;".
  Outcome run(const Words& arguments, const std::string& prefix = "") const;

  // The same, for a command that must succeed.
  Outcome tenon(const Words& arguments) const;

  static Words files();

  std::string device_id = "cpu";

 private:
  std::string home_;
  std::string folder_;
};

// The same on the device that the parameter names.
class OnDevice : public InFolder, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;

  tn::Device device;
};

#define TENON_ON_EVERY_DEVICE(Suite)                                      \
  INSTANTIATE_TEST_SUITE_P(Device, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& each) { return each.param; })

}  // namespace tenon::test
