#pragma once

#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {

// Null, unless the program reduces a few taps for each result and its results run along memory.
std::unique_ptr<Pass> make_stencil_pass(const sdk::Program& work, const Setup& setup);

}  // namespace tenon::cpu
