// The state of the mock driver, which a test reaches as the symbol `mock`. It has two GPUs, whose
// memory is the host's and whose work is done at once. Kernels do nothing.
#pragma once

#include <cuda.h>

struct Mock {
  int version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  const char* missing_function = "";
  size_t capacity = 64 << 20;
  CUresult wait_result = CUDA_SUCCESS;

  size_t allocated = 0;
  int open_contexts = 0;
  int streams_and_events = 0;
  bool peer_access = false;
  bool pool_access = false;
};
