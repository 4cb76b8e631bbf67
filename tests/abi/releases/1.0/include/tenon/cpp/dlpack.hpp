// Tensors shared through DLPack.
#pragma once

#include <tenon/dlpack.h>
#include <tenon/cpp/memory.hpp>

namespace tn::inline TN_CPP_VERSION {

inline Tensor from_dlpack(DLManagedTensorVersioned* managed, const Device& device = {}) {
  return Tensor::adopt(detail::result<tn_tensor*>(tn_tensor_from_dlpack, device.get(), managed));
}
inline Tensor from_dlpack(DLManagedTensor* managed, const Device& device = {}) {
  return Tensor::adopt(
      detail::result<tn_tensor*>(tn_tensor_from_legacy_dlpack, device.get(), managed));
}
inline DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, const Stream& stream = {}) {
  DLManagedTensorVersioned* managed = nullptr;
  check(tn_tensor_to_dlpack(tensor.get(), stream.get(), &managed));
  return managed;
}
inline DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, const Stream& stream = {}) {
  DLManagedTensor* managed = nullptr;
  check(tn_tensor_to_legacy_dlpack(tensor.get(), stream.get(), &managed));
  return managed;
}

}  // namespace tn::inline TN_CPP_VERSION
