// Programs as they are during lowering and fusion, and the steps that finish them.
//
// A draft is a Program with its axes in any order and `outer_rank` unused, whose instructions need
// not come after their arguments. Two more kinds have a layout there, so that they follow when axes
// are split or moved: a `reduce` has stride 0 on just the axes that it reduces, and a `product` has
// its place among the rows and columns of its matmul.
#pragma once

#include "plugins/sdk/program.h"

namespace tenon::sdk {

// Replaces one axis by several whose sizes multiply to its own.
void split_axis(Program& draft, size_t axis, const Shape& sizes);

// Adds a last axis, on which nothing depends.
void append_axis(Program& draft, const Size& size);

// Axis i becomes what axis order[i] was. Axes that `order` leaves out must have size 1.
void permute_axes(Program& draft, std::span<const int64_t> order);

// A bit for each axis that a `reduce` instruction runs over.
uint32_t reduced_axes(const Program& draft, const Instruction& reduce);

// How many leading axes are left when the trailing ones hold `columns` points.
std::optional<size_t> rank_before(const Shape& shape, const Size& columns);

// For a program that stands alone: its inner axes are those that it reduces, or else its last.
void finish_program(Program& draft);

// For a matmul's programs, whose trailing `columns` points are a row. An activation's value is
// register 0 of its draft.
void finish_with_columns(Program& draft, const Size& columns);

}  // namespace tenon::sdk
