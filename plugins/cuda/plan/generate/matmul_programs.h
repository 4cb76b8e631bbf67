// The product of kernels/matmul/general.cuh.
#pragma once

#include "plugins/cuda/plan/generate/matmul.h"

namespace tenon::cuda {

// Whether a program's value is an element in memory, so that reading it again costs no arithmetic.
bool only_reads(const sdk::Program& program);

// Products that wait in scratch for their epilogue.
struct StoredProducts {
  std::vector<int64_t> places;       // for each weight
  bool down = false;                 // whether they are transposed
  int64_t share = INT32_MAX;         // each this much of the depth has a matrix of its own
  std::optional<int64_t> scales_at;  // the factors of the rows
};

Step finish_products(Blueprint& blueprint, const sdk::Matmul& matmul,
                     const sdk::Matmul::Section& section, const StoredProducts& products);

// Multiplies `activation`, which only reads, by a section's weights, and runs its epilogue.
Step multiply_programs(Blueprint& blueprint, const sdk::Matmul& matmul, sdk::Program activation,
                       const sdk::Matmul::Section& section, Scratch scratch);

}  // namespace tenon::cuda
