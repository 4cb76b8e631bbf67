// Tensors and constants.
#pragma once

#include <tenon/tensor.h>

#include <array>

#include "core/base/types.h"
#include "core/memory/transfer.h"

namespace tenon::core {

// A type and a shape, with contiguous strides until told otherwise.
struct Format {
  Format(tn_type element, std::span<const int64_t> axes);

  std::span<const int64_t> shape() const { return {sizes.data(), rank}; }
  std::string text() const { return type_and_shape(type, shape()); }
  tn_tensor_info info() const;
  void set_strides(const int64_t* steps);

  tn_type type;
  uint32_t rank;
  bool contiguous = true;
  Extent extent;
  std::array<int64_t, TN_MAX_RANK> sizes{}, strides{};
};

}  // namespace tenon::core

struct tn_tensor : tenon::core::Counted<tn_tensor>, tenon::core::Format {
  tn_tensor(const Format& format, tenon::core::Place first)
      : Format(format), buffer(first.buffer), address(first.address) {}
  ~tn_tensor();

  static tenon::core::Ref<tn_tensor> create(tn_device& device, const Format& format);

  tenon::core::Place place() const { return {buffer.get(), address}; }
  bool aligned() const {
    return reinterpret_cast<uintptr_t>(address) % tenon::core::binding_alignment == 0;
  }

  const tenon::core::Ref<tn_buffer> buffer;
  char* const address;  // of the first element

  // For a strided tensor in a device's memory: the plans that read it and write it, made on need.
  std::mutex helper_mutex;
  std::array<tn_plan*, 2> helpers{};
};

struct tn_constant : tenon::core::Counted<tn_constant>, tenon::core::Format {
  tn_constant(const Format& format, tn_device& owner) : Format(format), device(&owner) {}
  ~tn_constant();

  static tenon::core::Ref<tn_constant> create(tn_device& device, const Format& format,
                                              const void* data);
  void read(void* data) const;

  // The constant in a form that `user` can run with: itself, or else a copy.
  tenon::core::Ref<tn_constant> on(tn_device& user);

  const tenon::core::Ref<tn_device> device;
  void* object = nullptr;  // what a CONSTANT node holds

 private:
  bool plugins_own_ = false;
  tenon::core::Ref<tn_buffer> buffer_;  // if the plugin has no constants of its own
};

namespace tenon::core {

// The lowest and highest offsets, in elements, that a tensor with elements reaches.
std::pair<int64_t, int64_t> reach(const Format& format);

// Copies `bytes` from `offset` on, of the tensor's elements in row-major order.
void read_tensor(Relay& relay, tn_tensor& tensor, uint64_t offset, Place to, uint64_t bytes);
void write_tensor(Relay& relay, tn_tensor& tensor, uint64_t offset, Place from, uint64_t bytes);

}  // namespace tenon::core
