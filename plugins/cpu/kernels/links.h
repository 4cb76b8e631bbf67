// Chains: elementwise float work that keeps its running value in registers. The links run in turn
// on a strip of a few vectors, so all of a program's tensors stream side by side, as in one loop.
#pragma once

#include <tenon/types.h>

#include <span>

#include "plugins/cpu/kernels/prefetch.h"

namespace tenon::cpu {

class Operand;

// Where the lines of a tile are, be it in a tensor or in a buffer.
struct Place {
  // A `repeated` line is one float, which stands for all its values.
  enum Form { floats, halves, brains, repeated, form_count };

  void* data = nullptr;
  int64_t stride = 0;               // from line to line, in elements
  const int64_t* starts = nullptr;  // of each line, if they are not evenly spaced
  Form form = floats;
  bool streamed = false;  // written past the cache; MoveKernels::finish_streams() must follow

  int64_t start(int64_t line) const { return starts != nullptr ? starts[line] : line * stride; }
};

constexpr Place::Form form_of(tn_type type) {
  return type == TN_F16 ? Place::halves : type == TN_BF16 ? Place::brains : Place::floats;
}

struct Link {
  enum Op {
    // The running value with the link's operand.
    get,
    add,
    subtract,
    subtract_from,
    multiply,
    divide,
    divide_into,
    minimum,
    maximum,
    put,

    // The running value alone.
    abs,
    negate,
    square,
    round_to_half,
    round_to_brain,
    call  // `map` of it, and of the spare strip 1
  };

  static constexpr int most = 160;
  static constexpr int spare_strips = 2;
  static constexpr int most_strips = 34;

  Op op = get;
  int place = -1;  // the operand is one of the places, or else
  int strip = 0;   // one of the chain's own strips
  void (*map)(const Operand* operands, void* result, int64_t count) = nullptr;
};

struct ChainKernels {
  struct Work {
    std::span<const Link> links;
    const Place* places;
    int64_t lines;
    int64_t length;
    std::span<Prefetcher> prefetchers;  // each takes a step for every `prefetch_points` points
  };
  static constexpr int64_t prefetch_points = 32;

  void (*run)(const Work& work);
};

}  // namespace tenon::cpu
