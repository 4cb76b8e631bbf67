#include "apps/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "apps/cli/context.h"

namespace tenon::cli {
namespace {

const bool on_terminal = isatty(STDERR_FILENO) != 0;
bool bar_is_shown = false;

void erase_bar() {
  if (bar_is_shown) std::fputs("\r\033[K", stderr);
  bar_is_shown = false;
}

}  // namespace

void note(const std::string& line) {
  erase_bar();
  std::fprintf(stderr, "%s\n", line.c_str());
}

Progress::Progress(std::string label, uint64_t total) : label_(std::move(label)), total_(total) {}

Progress::~Progress() { erase_bar(); }

void Progress::advance(uint64_t amount, const std::string& detail) {
  using namespace std::chrono_literals;
  done_ = std::min(done_ + amount, total_);
  const Clock::time_point now = Clock::now();
  if (done_ == 0 || now - shown_ < (on_terminal ? 200ms : 5000ms)) return;
  shown_ = now;

  const double share = static_cast<double>(done_) / static_cast<double>(total_);
  const auto left = std::llround((now - start_) / 1.0s * (1 - share) / share);
  const std::string status =
      fmt::format("{:3.0f}%  {}:{:02} left  {}", 100 * share, left / 60, left % 60, detail);
  if (!on_terminal) return note(label_ + " " + status);

  constexpr int width = 24;
  const std::string filled(static_cast<size_t>(share * width), '#');
  const std::string line = fmt::format("{} [{:<{}}] {}", label_, filled, width, status);
  // Wrapping is off while the line is drawn, so that a narrow terminal cuts it short.
  std::fprintf(stderr, "\r\033[?7l%s\033[K\033[?7h", line.c_str());
  bar_is_shown = true;
}

}  // namespace tenon::cli
