// Sizes that may depend on a graph's symbols.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon {

// A polynomial in the symbols, with whole coefficients. That is closed under all that shapes need:
// strides multiply sizes, and slices and concatenation add them. A fixed size allocates nothing.
// Arithmetic that overflows throws.
class Size {
 public:
  struct Term {
    std::vector<uint32_t> symbols;  // ascending, never empty
    int64_t coefficient = 0;
    auto operator<=>(const Term&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  Size(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  static Size symbol(uint32_t index);

  bool fixed() const { return terms_.empty(); }
  int64_t constant() const { return constant_; }  // the whole of a fixed size
  const std::vector<Term>& terms() const { return terms_; }

  int64_t at(std::span<const int64_t> symbols) const {
    return fixed() ? constant_ : evaluate(symbols, symbols);
  }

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

  friend bool operator==(const Size&, const Size&) = default;

  // An order for containers, which is not the order of magnitude.
  struct Order {
    bool operator()(const Size& a, const Size& b) const;
  };

 private:
  // Positive terms take `rising` and negative ones `falling`; an empty span stands for all ones.
  int64_t evaluate(std::span<const int64_t> rising, std::span<const int64_t> falling) const;
  void add(const Term& term);

  int64_t constant_;
  std::vector<Term> terms_;  // sorted by symbols, without zeros
};

using Shape = std::vector<Size>;

Size product(std::span<const Size> sizes);

// Row-major strides, in elements.
Shape contiguous_strides(const Shape& shape);

}  // namespace tenon
