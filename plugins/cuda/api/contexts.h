#pragma once

#include <optional>

#include "plugins/cuda/api/handle.h"

struct tn_cuda_context : tenon::cuda::api::Handle {
  ~tn_cuda_context();

  std::optional<tenon::cuda::api::DeviceRef> device;  // none for one that was found current
  tenon::cuda::api::Loan loan;
  CUcontext native = nullptr;
  CUgreenCtx green = nullptr;  // if Tenon made it
};
