// The options that every command takes, and the device that they choose.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tenon/cpp/device.hpp>
#include <vector>

namespace tenon::cli {

class Context {
 public:
  std::string device_id;  // empty for the best device
  std::string device_options;
  std::optional<int> threads;
  bool json = false;
  bool verbose = false;

  // Opens the chosen device on first use, and names it on stderr if the user did not.
  const tn::Device& device();

  // The CPU with -t threads, for work that the chosen device does not take.
  const tn::Device& cpu();

 private:
  std::shared_ptr<tn::Device> device_;
  std::shared_ptr<tn::Device> cpu_;
};

// What --device can be on this machine.
std::vector<std::string> device_ids();

// Prints a line on stderr, above any progress bar.
void note(const std::string& line);

}  // namespace tenon::cli
