// From a row-major count over some axes to an offset in memory.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>
#include <vector>

#include "common/size.h"
#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {

class Walk {
 public:
  // Merges the axes that it can. It allocates only the first time.
  void resize(std::span<const Size> sizes, std::span<const Size> strides,
              std::span<const int64_t> symbols) {
    outer_.clear();
    if (sizes.size() > 1) outer_.reserve(sizes.size() - 1);
    last_ = {1, 0};
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Axis axis{sizes[i].at(symbols), strides[i].at(symbols)};
      if (axis.size == 1) continue;
      if (last_.size == 1 || last_.stride == axis.size * axis.stride) {
        last_ = {last_.size * axis.size, axis.stride};
      } else {
        outer_.push_back(std::exchange(last_, axis));
      }
    }
  }

  // Of the last axis, along which the offsets form runs.
  int64_t stride() const { return last_.stride; }
  int64_t run_length() const { return last_.size; }

  // From the lowest offset to the highest.
  int64_t extent() const {
    int64_t sum = (last_.size - 1) * std::abs(last_.stride);
    for (const Axis& axis : outer_) sum += (axis.size - 1) * std::abs(axis.stride);
    return sum;
  }

  int64_t left_in_run(int64_t index) const { return last_.size - index % last_.size; }
  bool has_one_run() const { return outer_.empty(); }
  bool is_one_run(Range range) const {
    return outer_.empty() || range.first % last_.size + range.count <= last_.size;
  }

  int64_t offset(int64_t index) const {
    if (outer_.empty()) return index * last_.stride;
    return start_of_run(index / last_.size) + index % last_.size * last_.stride;
  }

  // Calls visit(indices before it in the range, offset, length) for each run.
  template <class Visit>
  void for_each_run(Range range, Visit visit) const {
    if (outer_.empty()) return visit(0, range.first * last_.stride, range.count);
    int64_t run = range.first / last_.size;
    int64_t skipped = range.first % last_.size;
    const Axis next = outer_.back();
    for (int64_t done = 0; done < range.count;) {
      int64_t start = start_of_run(run);
      for (int64_t left = next.size - run % next.size; left > 0 && done < range.count; --left) {
        const int64_t length = std::min(last_.size - skipped, range.count - done);
        visit(done, start + skipped * last_.stride, length);
        done += length;
        start += next.stride;
        skipped = 0;
        ++run;
      }
    }
  }

  void list_offsets(Range range, int64_t base, int64_t* offsets) const {
    for_each_run(range, [=, step = last_.stride](int64_t done, int64_t start, int64_t length) {
      for (int64_t i = 0; i < length; ++i) offsets[done + i] = base + start + i * step;
    });
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  int64_t start_of_run(int64_t run) const {
    int64_t start = 0;
    for (size_t i = outer_.size() - 1; i > 0; run /= outer_[i--].size) {
      start += run % outer_[i].size * outer_[i].stride;
    }
    return start + run * outer_[0].stride;
  }

  std::vector<Axis> outer_;
  Axis last_{1, 0};
};

}  // namespace tenon::cpu
