// NVML, which watches GPUs without a context.
#pragma once

#include <tenon/cuda/device.h>

#include <string>

namespace tenon::cuda {

// NVML numbers GPUs differently from CUDA, so they are matched by UUID.
tn_cuda_gpu_status read_gpu_status(const std::string& uuid);

}  // namespace tenon::cuda
