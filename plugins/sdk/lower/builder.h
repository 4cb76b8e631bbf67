// Writes a draft program, an instruction at a time.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

// A view whose elements are `padding` wherever they lie outside one of its bounds.
struct PaddedView {
  struct Bound {
    Layout place;  // which must be in [0, size)
    int64_t size;
  };

  View view;
  std::vector<Bound> bounds{};
  double padding = 0;

  // `change` turns a view into another of the same elements, as permuted() does.
  template <class Change>
  PaddedView rearranged(Change change) const {
    PaddedView result{change(view), bounds, padding};
    for (Bound& bound : result.bounds)
      bound.place = change(View{no_storage, view.shape, bound.place}).layout;
    return result;
  }
};

// Views that it is given broadcast to the program's shape.
class Builder {
 public:
  // An index into an axis of memory that the view at hand leaves out.
  struct Index {
    Register value;
    Size stride;
    Size limit;
  };

  Builder(const std::vector<Storage>& storages, Shape shape)
      : storages_(storages), draft_{std::move(shape)} {}

  const Shape& shape() const { return draft_.shape; }
  Program take() { return std::move(draft_); }

  Register real(double value);
  Register integer(int64_t value);

  // `value` in a type, as tn_cast() would make it.
  Register number(tn_type type, double value);

  // The row-major position among the given axes, and their number of points as an F32.
  Register position(std::span<const int64_t> axes);
  Register position(int64_t axis) { return position(std::span(&axis, 1)); }
  Register count(std::span<const int64_t> axes);

  Register load(const View& view, const std::optional<Index>& index = {});
  Register load(const PaddedView& padded);  // of the program's own shape

  // Casts the value if it is of the wrong kind for the storage.
  void store(const View& view, Register value, const std::optional<Index>& index = {});

  Register apply(tn_op op, Register a, Register b = no_register, Register c = no_register);
  Register add(Register a, Register b) { return apply(TN_OP_ADD, a, b); }
  Register sub(Register a, Register b) { return apply(TN_OP_SUB, a, b); }
  Register mul(Register a, Register b) { return apply(TN_OP_MUL, a, b); }
  Register div(Register a, Register b) { return apply(TN_OP_DIV, a, b); }
  Register cast(Register value, tn_type type);
  Register reduce(tn_op op, Register value, std::span<const int64_t> axes);
  Register matmul_result();
  Register emit(Instruction instruction);

 private:
  Instruction access(Instruction::Kind kind, const View& view,
                     const std::optional<Index>& index) const;

  const std::vector<Storage>& storages_;
  Program draft_;
};

}  // namespace tenon::sdk
