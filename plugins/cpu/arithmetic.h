// Whole-number helpers.
#pragma once

#include <cstdint>

namespace tenon::cpu {

constexpr int64_t cache_line = 64;

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }

// The indices from `first` up to first + count.
struct Range {
  int64_t first = 0;
  int64_t count = 0;

  constexpr int64_t end() const { return first + count; }

  // Piece number `index`, when it is cut into pieces of `length`. The last may be shorter.
  constexpr Range piece(int64_t index, int64_t length) const {
    const int64_t left = count - index * length;
    return {first + index * length, left < length ? left : length};
  }
  constexpr int64_t pieces(int64_t length) const { return divide_up(count, length); }
};

}  // namespace tenon::cpu
