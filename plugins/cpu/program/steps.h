// A program as the interpreter runs it: sweeps over the columns, each a list of steps on whole
// tiles.
#pragma once

#include <vector>

#include "plugins/cpu/program/access.h"

namespace tenon::cpu {

// One of a thread's buffers, each of which holds a tile.
using Slot = int;

struct Step {
  enum class Action {
    number,
    position,
    load,
    product,
    angle,
    map,
    spread,   // from a value for each row or column to one for each point
    fold,     // adds the tile to a reduction's totals
    total,    // reads those, once they are complete
    reserve,  // a buffer for a chain to fill
    aim,      // where a chain puts what is to be stored: in the tensor if it can, else in a buffer
    chain,
    store,   // unless the values are there already
    deliver  // hands the program's last register to the caller
  };

  Action action = Action::map;
  const sdk::Instruction* instruction = nullptr;
  Extent extent = by_point;
  Extent first_extent = by_point;  // of args[0]
  bool integers = false;           // of the result, or of what it stores
  bool may_borrow = true;          // for a load
  bool stays_in_place = false;     // its users can follow a Place, so it need not fill its slot
  int item = 0;                    // which access, or which reduction
  int effort = 0;                  // roughly, how many times it goes over the points of a tile
  MapKernels::Map map = nullptr;
  std::array<Slot, 3> args{-1, -1, -1};
  Slot result = -1;
  std::vector<Link> links{};  // of a chain; their places are slots

  // Calls `visit` with each slot that the step uses, besides its result.
  template <class Visit>
  void for_each_operand(Visit visit) {
    for (Slot& arg : args) {
      if (arg >= 0) visit(arg);
    }
    for (Link& link : links) {
      if (link.place >= 0) visit(link.place);
    }
  }
};

using Sweep = std::vector<Step>;

struct Steps {
  Steps(const sdk::Program& program, const Setup& setup, bool delivers);

  std::vector<const sdk::Instruction*> accesses;
  std::vector<const sdk::Instruction*> reductions;
  int slot_count = 0;
  int effort = 0;              // of `whole`
  bool fills_buffers = false;  // with a value for each point, even if all its tensors lie in lines

  // All of the program, for tiles that hold whole rows, or if it has no reductions.
  Sweep whole;

  // Otherwise each of these goes over all the columns in turn, and works out again whatever it
  // needs besides the totals. Then `per_row` stores what is the same for all columns.
  std::vector<Sweep> sweeps;
  Sweep per_row;
};

}  // namespace tenon::cpu
