// Orders a program's axes to suit its memory.
#pragma once

#include "plugins/cpu/context.h"

namespace tenon::cpu {

// Puts the axes along which memory runs last among the outer and the inner ones, where tiles follow
// them. Only for programs that stand alone.
void arrange(sdk::Program& program, const Setup& setup);

}  // namespace tenon::cpu
