#include "common/size.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <tuple>

#include "common/error.h"

namespace tenon {
namespace {

// Far above what shapes need. Products could otherwise grow without end.
constexpr size_t most_terms = 4096;
constexpr size_t most_factors = 64;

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

using Term = Size::Term;
using Terms = Size::Terms;

bool comes_before(const Term& a, const Term& b) {
  return !a.symbols.empty() && (b.symbols.empty() || a.symbols < b.symbols);
}

void add(Terms& terms, const Term& term) {
  Term* place = std::ranges::lower_bound(terms, term, comes_before);
  if (place == terms.end() || place->symbols != term.symbols) {
    place = terms.insert(place, {term.symbols, 0});
  }
  place->coefficient = plus(place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms.erase(place);
}

Term single_term(int64_t factor, uint64_t tag) {
  Term term{{}, factor};
  if (tag != 0) term.symbols.push_back(tag - 1);
  return term;
}

// The term of highest degree. Multiplication keeps this order, so long division ends.
Term leading_term(const Size& size) {
  return std::ranges::max(size.terms(), [](const Term& a, const Term& b) {
    return a.symbols.size() != b.symbols.size() ? a.symbols.size() < b.symbols.size()
                                                : a.symbols < b.symbols;
  });
}

}  // namespace

struct Size::Shared {
  Terms terms;
  std::atomic<size_t> users = 1;

  uint64_t word() const { return reinterpret_cast<uintptr_t>(this) + 1; }
  static Shared* at(uint64_t word) { return reinterpret_cast<Shared*>(word - 1); }
};

const Terms& Size::shared() const { return Shared::at(word_)->terms; }

void Size::share(uint64_t word) noexcept { ++Shared::at(word)->users; }

void Size::release(uint64_t word) noexcept {
  if (--Shared::at(word)->users == 0) delete Shared::at(word);
}

uint64_t Size::word_of_term(int64_t factor, uint64_t tag) {
  return (new Shared{{single_term(factor, tag)}})->word();
}

// Whatever can be simple is, so that equal sizes have one form.
Size Size::of(Terms terms) {
  if (terms.empty()) return 0;
  if (const Term& only = terms[0]; terms.size() == 1 && only.symbols.size() <= 1) {
    return {only.coefficient, only.symbols.empty() ? no_symbol : uint64_t{only.symbols[0]} + 1};
  }
  Size size;
  size.word_ = (new Shared{std::move(terms)})->word();
  return size;
}

Terms Size::terms() const {
  if (!simple()) return shared();
  return factor() == 0 ? Terms() : Terms{single_term(factor(), tag())};
}

int64_t Size::constant() const {
  if (simple()) return tag() == no_symbol ? factor() : 0;
  return shared().back().symbols.empty() ? shared().back().coefficient : 0;
}

Size operator+(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  if (a.simple() && b.simple() && a.tag() == b.tag()) return {a.factor() + b.factor(), a.tag()};
  Terms sum = a.terms();
  for (const Term& term : b.terms()) add(sum, term);
  return Size::of(std::move(sum));
}

Size operator*(const Size& a, const Size& b) {
  if (a.simple() && b.simple() && std::min(a.tag(), b.tag()) == Size::no_symbol) {
    return {times(a.factor(), b.factor()), std::max(a.tag(), b.tag())};
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Terms result;
  const Terms lefts = a.terms();
  const Terms rights = b.terms();
  for (const Term& left : lefts) {
    for (const Term& right : rights) {
      if (lefts.size() * rights.size() > most_terms ||
          left.symbols.size() + right.symbols.size() > most_factors) {
        fail(TN_UNSUPPORTED, "a product of sizes can have at most ", most_terms, " terms, of ",
             most_factors, " symbols each");
      }
      Term term{{}, times(left.coefficient, right.coefficient)};
      std::ranges::merge(left.symbols, right.symbols, std::back_inserter(term.symbols));
      add(result, term);
    }
  }
  return Size::of(std::move(result));
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  if (divisor == 0) return std::nullopt;
  if (*this == 0 || divisor == 1) return *this;
  if (simple() && divisor.simple()) {
    const bool cancels = divisor.tag() == tag();
    if (factor() % divisor.factor() != 0 || !(cancels || divisor.fixed())) return std::nullopt;
    return Size(factor() / divisor.factor(), cancels ? no_symbol : tag());
  }
  const Term by = leading_term(divisor);
  Size quotient;
  for (Size rest = *this; rest != 0;) {
    const Term top = leading_term(rest);
    if (!std::ranges::includes(top.symbols, by.symbols)) return std::nullopt;
    // Dividing the lowest number by -1 would trap.
    Term term{{},
              by.coefficient == -1 ? times(top.coefficient, -1) : top.coefficient / by.coefficient};
    if (term.coefficient * by.coefficient != top.coefficient) return std::nullopt;
    std::ranges::set_difference(top.symbols, by.symbols, std::back_inserter(term.symbols));
    const Size step = of({term});
    quotient += step;
    const Size taken = step * divisor;
    rest = taken == rest ? 0 : rest - taken;  // the lowest number has no negative
  }
  return quotient;
}

int64_t Size::sum_of_terms(std::span<const int64_t> rising,
                           std::span<const int64_t> falling) const {
  const auto times_symbol = [&](int64_t value, uint32_t symbol, bool rises) {
    const std::span<const int64_t> values = rises ? rising : falling;
    return values.empty() ? value : times(value, values[symbol]);
  };
  if (simple()) return times_symbol(factor(), tag() - 1, factor() > 0);
  int64_t sum = constant();
  for (const Term& term : shared()) {
    if (term.symbols.empty()) break;
    int64_t value = term.coefficient;
    for (const uint32_t symbol : term.symbols)
      value = times_symbol(value, symbol, term.coefficient > 0);
    sum = plus(sum, value);
  }
  return sum;
}

std::string Size::text(const std::function<std::string(uint32_t)>& symbol_name) const {
  if (fixed()) return std::to_string(constant());
  std::string text;
  for (const Term& term : terms()) {
    if (!text.empty() && term.coefficient > 0) text += '+';
    std::string factors;
    if (term.coefficient != 1 || term.symbols.empty()) factors = std::to_string(term.coefficient);
    for (const uint32_t symbol : term.symbols) {
      if (!factors.empty()) factors += '*';
      factors += symbol_name(symbol);
    }
    text += factors;
  }
  return text;
}

bool Size::Order::operator()(const Size& a, const Size& b) const {
  if (a.simple() || b.simple()) return a.simple() && (!b.simple() || a.word_ < b.word_);
  return std::ranges::lexicographical_compare(a.shared(), b.shared(),
                                              [](const Term& left, const Term& right) {
                                                return std::tie(left.coefficient, left.symbols) <
                                                       std::tie(right.coefficient, right.symbols);
                                              });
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
