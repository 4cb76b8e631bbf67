// Sizes that may depend on a graph's symbols.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/small_vector.h"

namespace tenon {

// A polynomial in the symbols, with whole coefficients. That is closed under all that shapes need:
// strides multiply sizes, and slices and concatenation add them. Arithmetic that overflows throws.
//
// A plan holds dozens of sizes for each op, so a size is one word. Nearly all are simple, a factor
// times at most one symbol, and lie in that word. The others share their terms on the heap.
class Size {
 public:
  struct Term {
    SmallVector<uint32_t, 4> symbols;  // ascending
    int64_t coefficient = 0;
    friend bool operator==(const Term&, const Term&) = default;
  };
  using Terms = SmallVector<Term, 2>;  // without zeros, sorted by symbols, but the constant last

  Size() = default;
  Size(int64_t value) : Size(value, no_symbol) {}  // NOLINT(google-explicit-constructor)
  static Size symbol(uint32_t index) { return {1, uint64_t{index} + 1}; }

  Size(const Size& other) noexcept : word_(other.word_) {
    if (!simple()) share(word_);
  }
  Size(Size&& other) noexcept : word_(std::exchange(other.word_, 0)) {}
  Size& operator=(Size other) noexcept {
    std::swap(word_, other.word_);
    return *this;
  }
  ~Size() {
    if (!simple()) release(word_);
  }

  bool fixed() const { return simple() ? tag() == no_symbol : shared()[0].symbols.empty(); }
  int64_t constant() const;  // the whole of a fixed size
  Terms terms() const;

  int64_t at(std::span<const int64_t> symbols) const { return evaluate(symbols, symbols); }

  // No value of the symbols, each from 1 to its bound, takes the size outside these two.
  int64_t largest(std::span<const int64_t> bounds) const { return evaluate(bounds, {}); }
  int64_t smallest(std::span<const int64_t> bounds) const { return evaluate({}, bounds); }

  // The quotient, if the division is exact whatever the symbols are.
  std::optional<Size> divided_by(const Size& divisor) const;

  // Whether it is a multiple of `step` whatever the symbols are.
  bool multiple_of(int64_t step) const { return divided_by(step).has_value(); }

  // Such as "4096*tokens-1".
  std::string text(const std::function<std::string(uint32_t)>& symbol_name) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }

  friend bool operator==(const Size& a, const Size& b) {
    return a.word_ == b.word_ || (!a.simple() && !b.simple() && a.shared() == b.shared());
  }

  // An order for containers, which is not the order of magnitude.
  struct Order {
    bool operator()(const Size& a, const Size& b) const;
  };

 private:
  // A simple word has the factor, above 15 bits of tag and a clear bit. The tag is the symbol's
  // index plus 1. Any other word is the address of a Shared plus 1.
  struct Shared;
  static constexpr int factor_shift = 16;
  static constexpr uint64_t no_symbol = 0;

  static bool fits(int64_t factor, uint64_t tag) {
    return factor << factor_shift >> factor_shift == factor && tag >> (factor_shift - 1) == 0;
  }
  Size(int64_t factor, uint64_t tag) {
    if (factor == 0) return;
    word_ = fits(factor, tag) ? factor << factor_shift | tag << 1 : word_of_term(factor, tag);
  }
  static Size of(Terms terms);

  bool simple() const { return (word_ & 1) == 0; }
  int64_t factor() const { return static_cast<int64_t>(word_) >> factor_shift; }
  uint64_t tag() const { return static_cast<uint16_t>(word_) >> 1; }
  const Terms& shared() const;

  static uint64_t word_of_term(int64_t factor, uint64_t tag);
  static void share(uint64_t word) noexcept;
  static void release(uint64_t word) noexcept;

  // Positive terms take `rising` and negative ones `falling`; an empty span stands for all ones.
  int64_t evaluate(std::span<const int64_t> rising, std::span<const int64_t> falling) const {
    return simple() && tag() == no_symbol ? factor() : sum_of_terms(rising, falling);
  }
  int64_t sum_of_terms(std::span<const int64_t> rising, std::span<const int64_t> falling) const;

  uint64_t word_ = 0;
};

using Shape = SmallVector<Size, 4>;

Size product(std::span<const Size> sizes);

// Row-major strides, in elements.
Shape contiguous_strides(const Shape& shape);

}  // namespace tenon
