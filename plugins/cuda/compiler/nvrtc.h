// NVRTC, which compiles CUDA C++.
#pragma once

#include "plugins/cuda/compiler/compile.h"

namespace tenon::cuda {

// Text that differs between builds of the compiler.
const std::string& nvrtc_identity();

// Throws TN_UNAVAILABLE unless NVRTC is there and knows this chip: 90 for 9.0.
void require_nvrtc_for(int capability);

// The options that make the toolkit's headers known; none if they are not installed.
const std::vector<std::string>& toolkit_include_options();

std::shared_ptr<void> create_nvrtc_program(const Compilation& compilation);
Compiled compile_with_nvrtc(const Compilation& compilation);

}  // namespace tenon::cuda
