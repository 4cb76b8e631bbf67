// A hash table in one array. A large vocabulary fills it several times faster than unordered_map.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace tenon::text {

// Maps keys to numbers that are not negative.
template <class Key>
class FlatMap {
 public:
  explicit FlatMap(size_t most_keys = 0) : slots_(std::bit_ceil(most_keys * 3 / 2 + 2)) {}

  // The first value given for a key stays.
  void add(Key key, int32_t value) {
    Slot& slot = slots_[position(key)];
    if (slot.value < 0) slot = {key, value};
  }

  // -1 if it is absent.
  int32_t find(Key key) const { return slots_[position(key)].value; }

 private:
  struct Slot {
    Key key{};
    int32_t value = -1;
  };

  size_t position(Key key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = std::hash<Key>()(key) * 0x9e3779b97f4a7c15 >> std::countl_zero(mask);
    while (slots_[at].value >= 0 && slots_[at].key != key) at = (at + 1) & mask;
    return at;
  }

  std::vector<Slot> slots_;
};

}  // namespace tenon::text
