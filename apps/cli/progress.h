// Progress on stderr: a bar with the time left on a terminal, and elsewhere a line now and then.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tenon::cli {

// Shows nothing for work that ends at once. One thread at a time may use it.
class Progress {
 public:
  Progress(std::string label, uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `detail` is shown beside the bar, such as the name of a tensor.
  void advance(uint64_t amount = 1, const std::string& detail = {});

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  uint64_t total_;
  uint64_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace tenon::cli
