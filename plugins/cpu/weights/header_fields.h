// A format gives its multipliers as scalar functions of a header. Vector code needs to know which
// bits they read, and finds out at compile time, by setting one bit after another.
#pragma once

#include "plugins/cpu/weights/panels.h"

namespace tenon::cpu {

// A number that is `base` plus a few runs of bits, each from one word of a header.
struct Field {
  struct Run {
    int word = 0;
    int from = 0;  // its lowest bit there
    int to = 0;    // and in the number
    int width = 0;
    bool negative_top = false;  // as in two's complement
  };

  int base = 0;
  int run_count = 0;
  std::array<Run, 2> runs{};
};

template <class F, class Read>
constexpr Field find_field(Read read) {
  using Words = typename Panels<F>::HeaderWords;
  using Word = typename Words::value_type;
  const auto value_of = [&](const Words& words) {
    return read(std::bit_cast<typename F::Header>(words));
  };
  Field field{value_of({})};
  for (int word = 0; word < static_cast<int>(Words().size()); ++word) {
    int previous = 0;
    for (int bit = 0; bit < 8 * static_cast<int>(sizeof(Word)); ++bit) {
      Words probe{};
      probe[word] = static_cast<Word>(1U << bit);
      const int weight = value_of(probe) - field.base;
      const int size = weight < 0 ? -weight : weight;
      if (weight != 0) {
        const int to = std::countr_zero(static_cast<unsigned>(size));
        if (size != 2 * previous) field.runs.at(field.run_count++) = {word, bit, to};
        ++field.runs[field.run_count - 1].width;
        field.runs[field.run_count - 1].negative_top = weight < 0;
      }
      previous = weight;
    }
  }
  return field;
}

template <class F, int group>
constexpr Field multiplier_field = find_field<F>([](const auto& header) {
  return F::multiplier(header, group);
});

template <class F, int group>
constexpr Field min_multiplier_field = find_field<F>([](const auto& header) {
  return F::min_multiplier(header, group);
});

// Whether the factor is Format's own: the half-precision number `scale`.
template <class F>
constexpr bool has_plain_factor = requires {
  requires& F::template factor<typename F::Header> == &blocks::Format::factor<typename F::Header>;
};

}  // namespace tenon::cpu
