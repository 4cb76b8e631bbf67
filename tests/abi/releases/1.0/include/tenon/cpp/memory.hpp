// Buffers, tensors and constants.
#pragma once

#include <tenon/buffer.h>
#include <tenon/tensor.h>
#include <tenon/cpp/device.hpp>
#include <tenon/cpp/types.hpp>

namespace tn::inline TN_CPP_VERSION {

struct BufferOptions {
  tn_memory_kind kind = TN_MEMORY_DEVICE;
  Stream stream = {};
};

class Buffer : public Handle<Buffer, tn_buffer, tn_buffer_retain, tn_buffer_release> {
 public:
  Buffer() = default;
  Buffer(const Device& device, uint64_t bytes, const BufferOptions& options = {}) {
    check(tn_buffer_create(device.get(), options.kind, bytes, options.stream.get(), out()));
  }

  // Through a pointer to const, the buffer is read-only.
  template <class T>
  static Buffer wrap(const Device& device, T* address, uint64_t bytes,
                     tn_release_fn release = nullptr, void* owner = nullptr) {
    const uint32_t flags = std::is_const_v<T> ? uint32_t{TN_BUFFER_READ_ONLY} : 0U;
    void* memory = const_cast<std::remove_const_t<T>*>(address);
    return adopt(detail::result<tn_buffer*>(tn_buffer_wrap, device.get(), memory, bytes, flags,
                                            release, owner));
  }

  Device device() const { return Device::share(tn_buffer_device(get())); }
  uint64_t bytes() const { return tn_buffer_bytes(get()); }
  void* address() const { return tn_buffer_address(get()); }

  void write(uint64_t offset, const void* data, uint64_t bytes, const Stream& stream = {}) const {
    check(tn_buffer_write(get(), offset, data, bytes, stream.get()));
  }
  void read(uint64_t offset, void* data, uint64_t bytes, const Stream& stream = {}) const {
    check(tn_buffer_read(get(), offset, data, bytes, stream.get()));
  }
  void fill(uint64_t offset, uint8_t byte, uint64_t bytes, const Stream& stream = {}) const {
    check(tn_buffer_fill(get(), offset, byte, bytes, stream.get()));
  }
  void copy_from(uint64_t offset, const Buffer& from, uint64_t from_offset, uint64_t bytes,
                 const Stream& stream = {}) const {
    check(tn_buffer_copy(get(), offset, from.get(), from_offset, bytes, stream.get()));
  }
};

namespace detail {

// A vector, an array or a span.
template <class T>
concept Elements = requires(const T& range) {
  std::data(range);
  std::size(range);
};

template <Elements Range>
uint64_t checked_bytes(Type type, const Range& elements) {
  check_element<std::remove_cvref_t<decltype(*std::data(elements))>>(type);
  return std::size(elements) * sizeof *std::data(elements);
}

// What tensors and constants tell of themselves.
template <class Self>
class Described {
 public:
  Type type() const { return described().type; }
  uint32_t rank() const { return described().rank; }
  Shape shape() const {
    const tn_tensor_info info = described();
    return {info.shape, info.shape + info.rank};
  }
  int64_t elements() const { return described().elements; }
  uint64_t bytes() const { return described().bytes; }
  Device device() const { return Device::share(described().device); }

 protected:
  template <class T>
  std::vector<T> room() const {
    check_element<T>(type());
    return std::vector<T>(bytes() / sizeof(T));
  }

 private:
  tn_tensor_info described() const { return static_cast<const Self*>(this)->info(); }
};

}  // namespace detail

struct TensorSpec {
  Type type = f32;
  Shape shape = {};
};

class Tensor : public Handle<Tensor, tn_tensor, tn_tensor_retain, tn_tensor_release>,
               public detail::Described<Tensor> {
 public:
  Tensor() = default;
  Tensor(const Device& device, Type type, Dims shape) {
    check(tn_tensor_create(device.get(), type, shape.size(), shape.data(), out()));
  }
  template <detail::Elements Range>
  Tensor(const Device& device, Type type, Dims shape, const Range& elements)
      : Tensor(device, type, shape) {
    write(elements);
  }
  static Tensor like(const Tensor& other) {
    return adopt(detail::result<tn_tensor*>(tn_tensor_create_like, other.get()));
  }
  static Tensor zeros(const Device& device, Type type, Dims shape) {
    Tensor tensor(device, type, shape);
    tensor.buffer().fill(0, 0, tensor.bytes());
    return tensor;
  }

  // Tensors that share one buffer.
  static std::vector<Tensor> create_set(const Device& device, List<TensorSpec> specs) {
    std::vector<tn_tensor_spec> raw_specs(specs.size());
    std::vector<const tn_tensor_spec*> pointers(specs.size());
    std::vector<tn_tensor*> handles(specs.size());
    std::vector<Tensor> tensors(specs.size());
    for (uint32_t i = 0; i < specs.size(); ++i) {
      const TensorSpec& spec = specs.data()[i];
      raw_specs[i] = {sizeof(tn_tensor_spec), spec.type, spec.shape.size(), spec.shape.data()};
      pointers[i] = &raw_specs[i];
    }
    check(tn_tensor_create_set(device.get(), pointers.data(), specs.size(), handles.data()));
    for (uint32_t i = 0; i < specs.size(); ++i) tensors[i] = adopt(handles[i]);
    return tensors;
  }

  // `offset` counts bytes and `strides` elements; without them the tensor is contiguous.
  static Tensor view(const Buffer& buffer, uint64_t offset, Type type, Dims shape,
                     Dims strides = {}) {
    if (strides.size() != 0 && strides.size() != shape.size()) {
      throw Error(TN_INVALID_ARGUMENT, "Tensor::view: there must be one stride for each axis");
    }
    return adopt(detail::result<tn_tensor*>(tn_tensor_view, buffer.get(), offset, type,
                                            shape.size(), shape.data(),
                                            strides.size() != 0 ? strides.data() : nullptr));
  }

  // A contiguous tensor over memory that outlives it, without a copy; read-only if T is const.
  template <class T>
  static Tensor wrap(const Device& device, T* address, Type type, Dims shape) {
    return view(Buffer::wrap(device, address, type_bytes(type, shape)), 0, type, shape);
  }

  // The `count` elements from `start` on one axis, over the same memory.
  Tensor narrow(int32_t axis, int64_t start, int64_t count) const {
    return adopt(detail::result<tn_tensor*>(tn_tensor_narrow, get(), axis, start, count));
  }

  tn_tensor_info info() const { return detail::result<tn_tensor_info>(tn_tensor_describe, get()); }
  Buffer buffer() const { return Buffer::share(info().buffer); }
  uint64_t offset() const { return info().offset; }
  bool contiguous() const { return info().contiguous != 0; }
  Shape strides() const {
    const tn_tensor_info described = info();
    return {described.strides, described.strides + described.rank};
  }

  // A range of bytes.
  void write(uint64_t offset, const void* data, uint64_t bytes, const Stream& stream = {}) const {
    check(tn_tensor_write(get(), offset, data, bytes, stream.get()));
  }
  void read(uint64_t offset, void* data, uint64_t bytes, const Stream& stream = {}) const {
    check(tn_tensor_read(get(), offset, data, bytes, stream.get()));
  }

  // All of the elements.
  template <detail::Elements Range>
  void write(const Range& elements, const Stream& stream = {}) const {
    const uint64_t given = detail::checked_bytes(type(), elements);
    if (given != bytes()) {
      throw Error(TN_INVALID_ARGUMENT, "Tensor::write: the data has " + std::to_string(given) +
                                           " bytes and the tensor " + std::to_string(bytes()));
    }
    write(0, std::data(elements), given, stream);
  }
  template <class T>
  std::vector<T> read() const {
    std::vector<T> all = room<T>();
    read(0, all.data(), bytes());
    return all;
  }

  void copy_from(const Tensor& from, const Stream& stream = {}) const {
    check(tn_tensor_copy(get(), from.get(), stream.get()));
  }
};

class Constant : public Handle<Constant, tn_constant, tn_constant_retain, tn_constant_release>,
                 public detail::Described<Constant> {
 public:
  Constant() = default;
  Constant(const Device& device, Type type, Dims shape, const void* data, uint64_t bytes) {
    check(tn_constant_create(device.get(), type, shape.size(), shape.data(), data, bytes, out()));
  }
  template <detail::Elements Range>
  Constant(const Device& device, Type type, Dims shape, const Range& elements)
      : Constant(device, type, shape, std::data(elements), detail::checked_bytes(type, elements)) {}

  tn_tensor_info info() const {
    return detail::result<tn_tensor_info>(tn_constant_describe, get());
  }
  void read(void* data, uint64_t bytes) const { check(tn_constant_read(get(), data, bytes)); }
  template <class T>
  std::vector<T> read() const {
    std::vector<T> all = room<T>();
    read(all.data(), bytes());
    return all;
  }
};

}  // namespace tn::inline TN_CPP_VERSION
