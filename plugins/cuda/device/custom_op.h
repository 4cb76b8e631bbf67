// What TN_ATTR_OBJECT of a TN_OP_CUSTOM node points to.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <span>

namespace tenon::cuda {

class CustomOp {
 public:
  virtual ~CustomOp() = default;

  // Queues the op on `stream`, whose context is current and which may be capturing. The inputs and
  // the result are contiguous, and `elements` counts the result's.
  virtual void launch(std::span<void* const> inputs, void* result, int64_t elements,
                      CUstream stream) const = 0;
};

}  // namespace tenon::cuda
