#include "plugins/sdk/program.h"

#include <algorithm>

namespace tenon::sdk {

bool Program::has(Instruction::Kind kind) const {
  return std::ranges::find(code, kind, &Instruction::kind) != code.end();
}

std::vector<uint32_t> Program::variation() const {
  std::vector<uint32_t> axes(code.size(), 0);
  for (size_t i = 0; i < code.size(); ++i) {
    const Instruction& instruction = code[i];
    for (size_t axis = 0; axis < instruction.layout.strides.size(); ++axis) {
      if (instruction.layout.strides[axis] != 0) axes[i] |= 1U << axis;
    }
    for (const Register arg : instruction.args) {
      if (arg != no_register) axes[i] |= axes[arg];
    }
    if (instruction.kind == Instruction::Kind::reduce) axes[i] &= ~inner_axes();
    if (instruction.kind == Instruction::Kind::product) axes[i] = (1U << shape.size()) - 1;
  }
  return axes;
}

}  // namespace tenon::sdk
