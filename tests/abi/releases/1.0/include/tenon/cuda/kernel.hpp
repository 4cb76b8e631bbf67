// Kernels.
#pragma once

#include <tenon/cpp/graph.hpp>
#include <tenon/cuda/program.hpp>
#include <tenon/cuda/texture.hpp>
#include <type_traits>

namespace tn::inline TN_CPP_VERSION::cuda {

struct Dim3 {
  Dim3() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Dim3(uint32_t wide, uint32_t high = 1, uint32_t deep = 1) : x(wide), y(high), z(deep) {}

  uint32_t x = 0, y = 0, z = 0;
};

struct Launch {
  Dim3 grid = {};
  Dim3 block = {};
  Dim3 cluster = {};
  uint32_t shared_bytes = 0;
  uint32_t flags = 0;  // TN_CUDA_LAUNCH_COOPERATIVE, TN_CUDA_LAUNCH_DEPENDENT

  tn_cuda_launch raw() const {
    return {sizeof(tn_cuda_launch),
            flags,
            {grid.x, grid.y, grid.z},
            {block.x, block.y, block.z},
            {cluster.x, cluster.y, cluster.z},
            shared_bytes};
  }
};

// A kernel's argument, which points to what it was made from and so is for parameters only. A
// buffer or a tensor is passed as its address, and anything else that is plain data as its bytes.
class Argument : public tn_cuda_argument {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(const tn_cuda_argument& raw) : tn_cuda_argument(raw) {}
  Argument(const Buffer& buffer) : tn_cuda_argument TN_CUDA_BUFFER(buffer.get()) {}
  Argument(const Texture& texture) : tn_cuda_argument TN_CUDA_TEXTURE(texture.get()) {}
  Argument(const Surface& surface) : tn_cuda_argument TN_CUDA_SURFACE(surface.get()) {}
  Argument(const Tensor& tensor) : Argument(tensor.info()) {}
  template <class T>
  requires std::is_trivially_copyable_v<T> Argument(const T& value)
      : tn_cuda_argument{TN_CUDA_ARG_VALUE, &value, sizeof(T)} {
  }  // NOLINT(bugprone-sizeof-expression)
  // NOLINTEND(google-explicit-constructor)

  // For Kernel::op().
  static Argument input(uint32_t index) {
    return tn_cuda_argument{TN_CUDA_ARG_INPUT, nullptr, index};
  }
  static Argument result() { return tn_cuda_argument{TN_CUDA_ARG_RESULT, nullptr, 0}; }
  static Argument elements() { return tn_cuda_argument{TN_CUDA_ARG_ELEMENTS, nullptr, 0}; }

 private:
  explicit Argument(const tn_tensor_info& tensor)
      : tn_cuda_argument{TN_CUDA_ARG_BUFFER, tensor.buffer, tensor.offset} {}
};

class Kernel
    : public Handle<Kernel, tn_cuda_kernel, tn_cuda_kernel_retain, tn_cuda_kernel_release> {
 public:
  Kernel() = default;
  Kernel(const Device& device, const Code& code, Text name) {
    check(tn_cuda_kernel_create(device.get(), code.get(), name.get(), out()));
  }
  static Kernel wrap(const Device& device, void* native, tn_release_fn release = nullptr,
                     void* owner = nullptr) {
    return adopt(
        detail::result<tn_cuda_kernel*>(tn_cuda_kernel_wrap, device.get(), native, release, owner));
  }

  tn_cuda_kernel_info info() const {
    return detail::result<tn_cuda_kernel_info>(tn_cuda_kernel_describe, get());
  }
  void* native() const { return info().native; }
  int64_t attribute(Text name) const {
    return detail::result<int64_t>(tn_cuda_kernel_attribute, get(), name.get());
  }
  void set_attribute(Text name, int64_t value) const {
    check(tn_cuda_kernel_set_attribute(get(), name.get(), value));
  }

  tn_cuda_occupancy occupancy(const Launch& shape = {}) const {
    const tn_cuda_launch raw = shape.raw();
    return detail::result<tn_cuda_occupancy>(tn_cuda_kernel_occupancy, get(), &raw);
  }
  uint64_t shared_room(uint32_t blocks_per_sm, uint32_t block_threads) const {
    return detail::result<uint64_t>(tn_cuda_kernel_shared_room, get(), blocks_per_sm,
                                    block_threads);
  }

  // kernel.launch({.grid = 4, .block = 256}, {n, 2.0f, x, y}, stream);
  void launch(const Launch& shape, List<Argument> arguments, const Stream& stream = {}) const {
    const tn_cuda_launch raw = shape.raw();
    check(tn_cuda_kernel_launch(get(), &raw, arguments.data(), arguments.size(), stream.get()));
  }

  // Without `arguments`, the kernel gets the inputs, the result and its number of elements.
  Value op(const tn::Graph& graph, Type type, Dims shape, List<Value> inputs,
           const Launch& launch = {}, List<Argument> arguments = {}) const {
    const tn_cuda_launch raw = launch.raw();
    const tn_cuda_op_spec spec{
        sizeof spec, type, shape.size(), shape.data(), &raw, arguments.data(), arguments.size()};
    return Value(detail::result<tn_value*>(tn_cuda_op, get(), graph.get(), &spec,
                                           detail::raw_handles(inputs).data(), inputs.size()));
  }
};

}  // namespace tn::inline TN_CPP_VERSION::cuda
