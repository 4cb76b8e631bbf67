// How a program's points lie in memory, which decides which of them neighbouring threads take.
#pragma once

#include "plugins/cuda/plan/generate/blueprint.h"

namespace tenon::cuda {

// The load or store that touches the most elements; null if the program has none of that kind.
const sdk::Instruction* main_access(const Blueprint& blueprint, const sdk::Program& program,
                                    sdk::Instruction::Kind kind);

// Whether neighbouring rows lie closer together than neighbouring columns do.
bool runs_down(const Blueprint& blueprint, const sdk::Program& program,
               const sdk::Instruction* access);

// The axis on which the access takes its smallest steps, if it moves at all.
std::optional<size_t> closest_axis(const Blueprint& blueprint, const sdk::Instruction* access);

// The same work, with its axes ordered from the access's largest steps to its smallest, as far as
// its reductions allow.
sdk::Program in_order_of(const Blueprint& blueprint, sdk::Program program,
                         const sdk::Instruction& access);

// A program that only loads the view. Its columns are the last axis.
sdk::Program reading(const Blueprint& blueprint, const sdk::View& view);

// The program with its last register stored to a view of its own shape.
sdk::Program storing(const Blueprint& blueprint, sdk::Program program, const sdk::View& view);

}  // namespace tenon::cuda
