#include "common/size.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "common/error.h"

namespace tenon {
namespace {

[[noreturn]] void overflow() { fail(TN_INVALID_ARGUMENT, "a size does not fit in 64 bits"); }

int64_t plus(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

int64_t times(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

// The size's terms, with its constant as one more.
std::vector<Size::Term> all_terms(const Size& size) {
  std::vector<Size::Term> terms = size.terms();
  if (size.constant() != 0) terms.push_back({{}, size.constant()});
  return terms;
}

// The term of highest degree. Multiplication keeps this order, so long division ends.
Size::Term leading_term(const Size& size) {
  return std::ranges::max(all_terms(size), [](const Size::Term& a, const Size::Term& b) {
    return a.symbols.size() != b.symbols.size() ? a.symbols.size() < b.symbols.size()
                                                : a.symbols < b.symbols;
  });
}

}  // namespace

Size Size::symbol(uint32_t index) {
  Size size;
  size.terms_.push_back({{index}, 1});
  return size;
}

void Size::add(const Term& term) {
  if (term.symbols.empty()) {
    constant_ = plus(constant_, term.coefficient);
    return;
  }
  auto place = std::ranges::lower_bound(terms_, term.symbols, {}, &Term::symbols);
  if (place == terms_.end() || place->symbols != term.symbols) {
    place = terms_.insert(place, {term.symbols, 0});
  }
  place->coefficient = plus(place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms_.erase(place);
}

Size operator+(const Size& a, const Size& b) {
  Size sum = a;
  sum.constant_ = plus(a.constant_, b.constant_);
  for (const Size::Term& term : b.terms_) sum.add(term);
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  if (a.fixed() && b.fixed()) return times(a.constant_, b.constant_);
  Size result;
  for (const Size::Term& left : all_terms(a)) {
    for (const Size::Term& right : all_terms(b)) {
      Size::Term term{{}, times(left.coefficient, right.coefficient)};
      std::ranges::merge(left.symbols, right.symbols, std::back_inserter(term.symbols));
      result.add(term);
    }
  }
  return result;
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  if (divisor == 0) return std::nullopt;
  if (divisor == -1) return -*this;
  if (fixed() && divisor.fixed()) {
    if (constant_ % divisor.constant_ != 0) return std::nullopt;
    return constant_ / divisor.constant_;
  }
  const Term by = leading_term(divisor);
  Size quotient;
  for (Size rest = *this; rest != 0;) {
    const Term top = leading_term(rest);
    if (top.coefficient % by.coefficient != 0 || !std::ranges::includes(top.symbols, by.symbols)) {
      return std::nullopt;
    }
    Term term{{}, top.coefficient / by.coefficient};
    std::ranges::set_difference(top.symbols, by.symbols, std::back_inserter(term.symbols));
    Size step;
    step.add(term);
    quotient += step;
    rest = rest - step * divisor;
  }
  return quotient;
}

int64_t Size::evaluate(std::span<const int64_t> rising, std::span<const int64_t> falling) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    const std::span<const int64_t> values = term.coefficient > 0 ? rising : falling;
    int64_t value = term.coefficient;
    if (!values.empty()) {
      for (const uint32_t symbol : term.symbols) value = times(value, values[symbol]);
    }
    sum = plus(sum, value);
  }
  return sum;
}

std::string Size::text(const std::function<std::string(uint32_t)>& symbol_name) const {
  std::string text;
  for (const Term& term : all_terms(*this)) {
    if (!text.empty() && term.coefficient > 0) text += '+';
    std::string factors;
    if (term.coefficient != 1 || term.symbols.empty()) factors = std::to_string(term.coefficient);
    for (const uint32_t symbol : term.symbols) {
      if (!factors.empty()) factors += '*';
      factors += symbol_name(symbol);
    }
    text += factors;
  }
  return text.empty() ? "0" : text;
}

bool Size::Order::operator()(const Size& a, const Size& b) const {
  return std::tie(a.constant_, a.terms_) < std::tie(b.constant_, b.terms_);
}

Size product(std::span<const Size> sizes) {
  Size result = 1;
  for (const Size& size : sizes) result *= size;
  return result;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

}  // namespace tenon
