// cuBLASLt, opened on first need.
#pragma once

#include <cuda.h>

#include "plugins/cuda/plan/generate/blueprint.h"

struct cublasLtContext;

namespace tenon::cuda {

bool blas_is_installed();

// Needs its device's context current. Any thread may use it.
class Blas {
 public:
  Blas();

  struct Memory {
    tn_type type;  // of both operands
    tn_type result_type;
    const void* x;
    const void* weights;
    const void* addend;  // may be null
    void* result;
    void* workspace;
  };

  void multiply(const DenseProduct& product, const Memory& memory, CUstream stream) const;

 private:
  cublasLtContext* handle_ = nullptr;
};

}  // namespace tenon::cuda
