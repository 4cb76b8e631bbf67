// Computes a value where it is used, in place of loading it.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

// How a layout walks a storage of which it visits every element: a reshape, then a permutation,
// with axes that are flipped or that repeat it.
struct Traversal {
  AxisList axes;         // those that move, from the longest stride to the shortest
  uint32_t flipped = 0;  // a bit for each axis that runs backwards
  bool repeats = false;
};

std::optional<Traversal> traversal_of(const Shape& shape, const Layout& layout,
                                      const Size& elements);

// Replaces every load of what `producer` stores by the producer's code, splitting the consumer's
// axes as needed. The producer has one store, which fills its storage in row-major order. On
// failure the consumer still means what it did. Unless `may_repeat`, it fails where a load
// broadcasts the value.
bool inline_producer(Program& consumer, const Program& producer, bool may_repeat);

// The same for a producer that stores one value for each row that it reduces. The consumer must
// either repeat that value for as many points as a row has, or not at all, and then gains an axis.
// On failure the consumer is spoilt.
bool inline_reduction(Program& consumer, Program producer);

}  // namespace tenon::sdk
