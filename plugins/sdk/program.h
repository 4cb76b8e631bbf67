// Programs: the straight-line scalar code that elementwise ops, reductions and norms become.
#pragma once

#include <tenon/op_codes.h>
#include <tenon/types.h>

#include <array>

#include "plugins/sdk/layout.h"

namespace tenon::sdk {

// An instruction's place in its program, which also names its result.
using Register = int;
constexpr Register no_register = -1;

// A register is an F32 if `type` is a float type, and otherwise an I64, with BOOL as 0 or 1.
struct Instruction {
  enum class Kind {
    number,    // `numbers[0]`, or for an integer `layout.offset`, which is fixed
    position,  // the integer that `layout` gives at this point

    // The element of `storage` at `layout`, whatever its type. With an index in args[0], it is
    // `index * index_stride` further on. An index outside [0, index_limit) touches no memory and
    // fails the run with TN_OUT_OF_RANGE. A float load may have a guard in args[1] instead: where
    // that integer is 0, it touches no memory and gives `numbers[0]`.
    load,

    // Writes args[1], of the storage's own kind of register, rounded or wrapped to the storage's
    // type. args[0] is an index as for `load`. The stored value is the same all along any axis on
    // which the stride is 0, as it is after a reduction, so it needs writing only once there.
    store,

    // `op` of the args: ADD to WHERE and ABS to SOFTPLUS, but never RELU or LEAKY_RELU. The args
    // are of one kind of register, but for WHERE's condition. Nothing is rounded or wrapped.
    apply,

    cast,    // args[0] as tn_cast() makes it in `type`
    reduce,  // `op` (ADD, MINIMUM or MAXIMUM) of args[0] over the program's inner axes

    // In an epilogue: the product with the section's weight number `weight`, in this column or, if
    // `paired`, in column `this ^ pair_distance`.
    product,

    // The RoPE angle args[0] * numbers[1] * numbers[0]^(args[1]) / args[2], for the integers
    // args[0] and args[1], worked out in F64 and brought into [-pi, pi].
    angle
  };

  Kind kind = Kind::number;
  tn_type type = TN_F32;
  tn_op op = 0;
  std::array<Register, 3> args{no_register, no_register, no_register};
  std::array<double, 2> numbers{};
  StorageId storage = no_storage;
  Layout layout;  // over the program's shape
  Size index_stride;
  Size index_limit;
  int weight = 0;
  bool paired = false;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

// Code that runs once for each point of `shape`. The first `outer_rank` axes count rows, in
// row-major order, and the inner axes after them count the columns of a row. A finished program has
// at least one axis of each kind and no size below 1, and has merged all the axes that it can.
//
// Every load sees memory as it was before the program ran, whatever the order of the points.
struct Program {
  Shape shape;
  size_t outer_rank = 0;
  std::vector<Instruction> code;

  Size rows() const { return product(std::span(shape).first(outer_rank)); }
  Size columns() const { return product(std::span(shape).subspan(outer_rank)); }
  bool has(Instruction::Kind kind) const;

  // For each register, a bit for each axis along which it can change: bit 0 for axis 0.
  std::vector<uint32_t> variation() const;
  uint32_t inner_axes() const { return (1U << shape.size()) - (1U << outer_rank); }
};

}  // namespace tenon::sdk
