// Compiles generated kernels, with the files of kernels/ as their headers. It needs no GPU.
#pragma once

#include <span>

#include "plugins/cuda/compiler/compile.h"
#include "plugins/cuda/plan/generate/blueprint.h"

namespace tenon::cuda {

// The embedded headers, by their paths in the source tree.
const std::vector<Header>& kernel_headers();

// The code of each kernel, compiled in parallel or taken from the disk cache.
std::vector<Compiled> build_kernels(std::span<const Kernel* const> kernels, const Chip& chip);

}  // namespace tenon::cuda
