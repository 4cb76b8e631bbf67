// A program as the interpreter runs it: sweeps over the columns, each a list of steps on whole
// tiles.
#pragma once

#include <vector>

#include "plugins/cpu/context.h"

namespace tenon::cpu {

// One of a thread's buffers, each of which holds a tile.
using Slot = int;

// The ways in which a value can change. It is worked out only once along the others.
enum Extent : u8 { uniform = 0, by_row = 1, by_column = 2, by_point = by_row | by_column };

struct Step {
  enum class Action {
    number,
    position,
    load,
    product,
    angle,
    map,
    spread,  // from a value for each row or column to one for each point
    fold,    // adds the tile to a reduction's totals
    total,   // reads those, once they are complete
    store,
    deliver  // hands the program's last register to the caller
  };

  Action action = Action::map;
  const sdk::Instruction* instruction = nullptr;
  Extent extent = by_point;
  Extent first_extent = by_point;  // of args[0]
  bool integers = false;           // of the result, or of what it stores
  bool may_borrow = true;          // for a load
  int item = 0;                    // which access, or which reduction
  MapKernels::Map map = nullptr;
  std::array<Slot, 3> args{-1, -1, -1};
  Slot result = -1;
};

using Sweep = std::vector<Step>;

struct Steps {
  Steps(const sdk::Program& program, const Setup& setup, bool delivers);

  std::vector<const sdk::Instruction*> accesses;
  std::vector<const sdk::Instruction*> reductions;
  int slot_count = 0;

  // All of the program, for tiles that hold whole rows, or if it has no reductions.
  Sweep whole;

  // Otherwise each of these goes over all the columns in turn, and works out again whatever it
  // needs besides the totals. Then `per_row` stores what is the same for all columns.
  std::vector<Sweep> sweeps;
  Sweep per_row;
};

}  // namespace tenon::cpu
