#pragma once

#include "plugins/cuda/api/handle.h"

struct tn_cuda_array : tenon::cuda::api::Handle {
  tn_cuda_array(tenon::cuda::api::DeviceRef owner, const tn_cuda_array_spec& described)
      : device(std::move(owner)), spec(described) {}
  ~tn_cuda_array();

  // Throws for a mipmapped array.
  CUarray plain_array() const;

  tenon::cuda::api::DeviceRef device;
  tn_cuda_array_spec spec;
  CUarray plain = nullptr;
  CUmipmappedArray mipmapped = nullptr;
  std::shared_ptr<tn_cuda_array> parent;  // of a level
};

namespace tenon::cuda::api {

// A texture or a surface: what a kernel reaches an array or a buffer through.
struct View : Handle {
  using Destroy = CUresult (*)(unsigned long long);

  explicit View(DeviceRef owner) : device(std::move(owner)) {}
  ~View();

  DeviceRef device;
  std::shared_ptr<void> memory;
  unsigned long long native = 0;
  Destroy destroy_native = nullptr;
};

// Throws unless the format and the number of channels exist.
uint64_t texel_bytes(tn_cuda_format format, uint64_t channels);

}  // namespace tenon::cuda::api

struct tn_cuda_texture : tenon::cuda::api::View {
  using View::View;
};

struct tn_cuda_surface : tenon::cuda::api::View {
  using View::View;
};
