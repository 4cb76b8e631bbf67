// Turns each kind of group into kernels, and a step that launches them.
#pragma once

#include <algorithm>
#include <bit>

#include "plugins/cuda/plan/generate/blueprint.h"

namespace tenon::cuda {

Step generate(Blueprint& blueprint, const sdk::Program& program);
Step generate(Blueprint& blueprint, const sdk::Matmul& matmul);
Step generate(Blueprint& blueprint, const sdk::Attention& attention);
Step generate(Blueprint& blueprint, const sdk::Scan& scan);
Step generate(Blueprint& blueprint, const sdk::Sort& sort);
Step generate(Blueprint& blueprint, const sdk::Scatter& scatter);
Step generate(Blueprint& blueprint, const sdk::Quantize& quantize);
Step generate(Blueprint& blueprint, const sdk::Custom& custom);

// What each group fetches into the L2 cache for the next product.
std::vector<Prefetch> plan_prefetches(const Blueprint& blueprint);

// Hands out the scratch memory to one step. Other steps use the same memory again.
class Scratch {
 public:
  explicit Scratch(Blueprint& blueprint, int64_t taken = 0) : blueprint_(blueprint), end_(taken) {}

  int64_t taken() const { return end_; }

  // Returns the offset.
  int64_t take(const Size& bytes);

  // A storage for the memory at an offset.
  sdk::StorageId name(int64_t offset, tn_type type, const Shape& shape);

 private:
  Blueprint& blueprint_;
  int64_t end_;
};

// A program as one of several steps, which has the scratch memory that `scratch` has not taken.
Step generate(Blueprint& blueprint, const sdk::Program& program, const Scratch& scratch);
Step generate_map(Blueprint& blueprint, sdk::Program program);

inline Step in_turn(std::vector<Step> steps) {
  if (steps.size() == 1) return std::move(steps[0]);
  return [all = std::move(steps)](Launcher& run) {
    for (const Step& step : all) step(run);
  };
}

inline int64_t largest(const Blueprint& blueprint, const Size& size) {
  return size.largest(blueprint.schedule.bounds);
}

inline int64_t smallest(const Blueprint& blueprint, const Size& size) {
  return std::max<int64_t>(size.smallest(blueprint.schedule.bounds), 1);
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The power of two at or above `wanted`, within limits.
constexpr int power_of_two(int64_t wanted, int lowest, int highest) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(wanted, lowest, highest))));
}

}  // namespace tenon::cuda
