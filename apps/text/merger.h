// Joins neighbouring symbols, the best pair first, in n log n time. Both schemes encode this way.
#pragma once

#include <algorithm>
#include <tuple>

#include "apps/text/tokenizer.h"

namespace tenon::text {

struct Symbol {
  Token token;     // -1 if the vocabulary lacks it
  uint32_t start;  // in the text
  uint32_t bytes;  // 0 once it has joined the one before it
  int32_t previous;
  int32_t next;
};

struct Merge {
  Token token = -1;  // -1 if the pair does not join
  float cost = 0;    // the lowest goes first, and of equal ones the leftmost
};

class Merger {
 public:
  void add(Token token, size_t start, uint32_t bytes) {
    const auto index = static_cast<int32_t>(symbols_.size());
    symbols_.push_back({token, static_cast<uint32_t>(start), bytes, index - 1, index + 1});
  }

  // Joins the symbols that were added as far as `find(left, right)` allows, gives each one that is
  // left to `emit`, and starts afresh.
  template <class Find, class Emit>
  void run(Find find, Emit emit) {
    const auto end = static_cast<int32_t>(symbols_.size());
    const auto offer = [&](int32_t left) {
      if (left < 0 || symbols_[left].next == end) return;
      const Merge merge = find(symbols_[left], symbols_[symbols_[left].next]);
      if (merge.token < 0) return;
      heap_.push_back({merge, left, pair_bytes(left)});
      std::push_heap(heap_.begin(), heap_.end());
    };
    for (int32_t i = 0; i < end; ++i) offer(i);

    while (!heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end());
      const Offer best = heap_.back();
      heap_.pop_back();
      Symbol& left = symbols_[best.left];
      const bool is_stale =
          left.bytes == 0 || left.next == end || pair_bytes(best.left) != best.bytes;
      if (is_stale) continue;
      Symbol& right = symbols_[left.next];
      left = {best.merge.token, left.start, best.bytes, left.previous, right.next};
      right.bytes = 0;
      if (left.next != end) symbols_[left.next].previous = best.left;
      offer(left.previous);
      offer(best.left);
    }
    for (int32_t i = 0; i != end; i = symbols_[i].next) emit(symbols_[i]);
    symbols_.clear();
  }

 private:
  struct Offer {
    Merge merge;
    int32_t left;
    uint32_t bytes;
    bool operator<(const Offer& other) const {
      return std::tie(other.merge.cost, other.left) < std::tie(merge.cost, left);
    }
  };

  uint32_t pair_bytes(int32_t left) const {
    return symbols_[left].bytes + symbols_[symbols_[left].next].bytes;
  }

  std::vector<Symbol> symbols_;
  std::vector<Offer> heap_;
};

}  // namespace tenon::text
