// NVRTC, which compiles CUDA C++.
#pragma once

#include "plugins/cuda/compiler/compile.h"

namespace tenon::cuda {

// Text that differs between builds of the compiler.
const std::string& nvrtc_identity();

Compiled compile_with_nvrtc(const Compilation& compilation);

}  // namespace tenon::cuda
