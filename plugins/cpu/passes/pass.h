// A pass runs one group of a schedule. It refers to the group, which must outlive it.
#pragma once

#include <memory>

#include "plugins/cpu/context.h"

namespace tenon::cpu {

class Pass {
 public:
  virtual ~Pass() = default;

  // Enough for any values of the symbols.
  virtual int64_t scratch_bytes() const = 0;

  // Comes before the first run, and whenever the symbols have changed.
  virtual void resize(Symbols symbols) = 0;
  virtual void run(const Context& context) const = 0;
};

std::unique_ptr<Pass> make_pass(const sdk::Program& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Matmul& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Attention& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Scan& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Sort& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Scatter& work, const Setup& setup);
std::unique_ptr<Pass> make_pass(const sdk::Quantize& work, const Setup& setup);

// Runs body(task, thread) for each task, on the pool if `cycles`, a rough cost of them all, repays
// waking it.
template <class Body>
void run_tasks(const Context& context, int64_t count, int64_t cycles, const Body& body) {
  constexpr int64_t worth_sharing = 16384;
  if (cycles >= worth_sharing) return context.pool.run(count, body);
  for (int64_t task = 0; task < count; ++task) body(task, 0);
}

}  // namespace tenon::cpu
