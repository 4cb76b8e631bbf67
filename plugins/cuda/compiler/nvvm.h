// libNVVM, which compiles NVVM IR.
#pragma once

#include "plugins/cuda/compiler/compile.h"

namespace tenon::cuda {

const std::string& nvvm_identity();

// The program also has libdevice's functions, where the toolkit does.
std::shared_ptr<void> create_nvvm_program(const Compilation& compilation);

// Yields LTO-IR for that target, and otherwise PTX.
Compiled compile_with_nvvm(const Compilation& compilation);

}  // namespace tenon::cuda
