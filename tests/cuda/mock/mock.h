// The state of the mock driver, which a test reaches as the symbol `mock`. It has two GPUs, whose
// memory is the host's and whose work is done at once. Kernels do nothing.
#pragma once

#include <cuda.h>

#include <atomic>

struct Mock {
  int version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  const char* missing_function = "";
  size_t capacity = 64 << 20;
  CUresult wait_result = CUDA_SUCCESS;
  size_t parameters = 0;  // that every kernel has, each of 8 bytes
  int major = 8;          // of the GPUs' compute capability, whose minor is 6

  // The call that takes it from 1 to 0 runs out of memory. Calls that give something back never do.
  std::atomic<int64_t> calls_until_failure = 0;

  size_t allocated = 0;
  int open_contexts = 0;
  std::atomic<int> objects = 0;  // streams, events, pools, modules, graphs, arrays and so on
  bool peer_access = false;
  bool pool_access = false;
};
