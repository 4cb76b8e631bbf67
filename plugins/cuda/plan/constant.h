// Constants on the GPU. Quantised ones are packed as kernels/packing.h says; others are row-major.
#pragma once

#include "plugins/cuda/plan/workshop.h"

namespace tenon::cuda {

// The kernel that packs a format, or unpacks it.
Kernel repacking_kernel(tn_type type, bool packs);

class Constant {
 public:
  Constant(Device& device, tn_type type, std::span<const int64_t> shape, const void* data);

  void* address() const { return memory_.get(); }
  void read(void* data) const { transfer(TN_COPY_TO_HOST, static_cast<char*>(data)); }

 private:
  void transfer(tn_copy_kind kind, char* data) const;

  Device& device_;
  tn_type type_;
  int64_t matrices_ = 1;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t tile_bytes_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace tenon::cuda
