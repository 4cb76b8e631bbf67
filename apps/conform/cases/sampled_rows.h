#pragma once

#include "apps/conform/cases/scenario.h"

namespace tenon::conform {

// For graphs that treat each of "n" rows alone, where the reference would take too long over them
// all. It computes a random few. The backend, whose graph has the symbol, computes all and then
// picks.
class SampledRows {
 public:
  explicit SampledRows(Sketch& s)
      : s_(s), count_(s.symbol("n")), picks_(s.input(TN_I32, {24}, whole(0, s.number("n") - 1))) {}

  tn::Value input(tn_type type, tn::Shape shape, Data data = {}) {
    shape.insert(shape.begin(), count_);
    const tn::Value all = s_.input(type, shape, std::move(data));
    return count_ < 0 ? all : gather(all, picks_);
  }
  void output(tn::Value rows) { s_.output(count_ < 0 ? gather(rows, picks_) : rows); }

 private:
  Sketch& s_;
  tn::Dim count_;
  tn::Value picks_;
};

}  // namespace tenon::conform
