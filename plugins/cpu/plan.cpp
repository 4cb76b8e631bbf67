#include "plugins/cpu/plan.h"

#include <chrono>

#include "common/error.h"
#include "plugins/cpu/program/arrange.h"
#include "plugins/sdk/prefetch.h"

namespace tenon::cpu {

static std::unique_ptr<Pass> make_pass(const sdk::Custom& /*work*/, const Setup& /*setup*/) {
  fail(TN_UNSUPPORTED, "cpu: custom ops run only on the device that made them");
}

Plan::Plan(Device& device, const tn_part& part)
    : device_(device),
      schedule_(sdk::compile(part, {.any_indices = true, .prefers_rows = true})),
      symbols_(part.symbol_count) {
  const Setup setup{device.target, device.pool.threads(), schedule_};
  for (sdk::Group& group : schedule_.groups) {
    sdk::prefetch_ahead(schedule_.groups, passes_.size());
    if (auto* program = std::get_if<sdk::Program>(&group.work)) arrange(*program, setup);
    passes_.push_back(
        std::visit([&](const auto& work) { return make_pass(work, setup); }, group.work));
    scratch_bytes_ = std::max(scratch_bytes_, passes_.back()->scratch_bytes());
  }
}

void Plan::run(const tn_run& run, double* seconds) {
  using Clock = std::chrono::steady_clock;
  if (!sized_ || !std::equal(symbols_.begin(), symbols_.end(), run.symbols)) {
    sized_ = false;
    std::copy_n(run.symbols, symbols_.size(), symbols_.begin());
    for (const auto& pass : passes_) pass->resize(symbols_);
    sized_ = true;
  }
  BadIndex bad;
  const Context context{run, device_.pool, static_cast<u8*>(run.arena) + schedule_.arena_bytes,
                        bad};
  for (size_t i = 0; i < passes_.size(); ++i) {
    const Clock::time_point start = seconds != nullptr ? Clock::now() : Clock::time_point();
    passes_[i]->run(context);
    if (seconds != nullptr)
      seconds[i] = std::chrono::duration<double>(Clock::now() - start).count();
    if (bad.found) {
      fail(TN_OUT_OF_RANGE, schedule_.groups[i].label, ": the index or length ", bad.index,
           " is out of range; it must be at least 0 and below ", bad.limit);
    }
  }
}

}  // namespace tenon::cpu
