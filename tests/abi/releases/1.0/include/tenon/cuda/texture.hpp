// Arrays, textures and surfaces.
#pragma once

#include <tenon/cuda.h>
#include <array>
#include <tenon/cpp/memory.hpp>

namespace tn::inline TN_CPP_VERSION::cuda {

struct ArraySpec {
  tn_cuda_format format = TN_CUDA_FORMAT_F32;
  uint32_t channels = 1;
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t depth = 0;
  uint32_t levels = 0;
  bool surface = false;
};

class Array : public Handle<Array, tn_cuda_array, tn_cuda_array_retain, tn_cuda_array_release> {
 public:
  Array() = default;
  Array(const Device& device, const ArraySpec& spec) {
    const tn_cuda_array_spec raw{
        sizeof raw,    spec.format,
        spec.channels, spec.width,
        spec.height,   spec.depth,
        spec.levels,   spec.surface ? uint32_t{TN_CUDA_ARRAY_SURFACE} : 0U};
    check(tn_cuda_array_create(device.get(), &raw, out()));
  }

  Array level(uint32_t index) const {
    return adopt(detail::result<tn_cuda_array*>(tn_cuda_array_level, get(), index));
  }
  tn_cuda_array_spec info() const {
    return detail::result<tn_cuda_array_spec>(tn_cuda_array_describe, get());
  }
  void* native() const { return detail::result<void*>(tn_cuda_array_native, get()); }

  template <detail::Elements Range>
  void write(const Range& texels, const Stream& stream = {}) const {
    check(tn_cuda_array_write(get(), std::data(texels),
                              std::size(texels) * sizeof *std::data(texels), stream.get()));
  }
  template <detail::Elements Range>
  void read(Range& texels, const Stream& stream = {}) const {
    check(tn_cuda_array_read(get(), std::data(texels),
                             std::size(texels) * sizeof *std::data(texels), stream.get()));
  }
  void copy_from(const Buffer& buffer, uint64_t offset = 0, const Stream& stream = {}) const {
    check(tn_cuda_array_copy_from(get(), buffer.get(), offset, stream.get()));
  }
  void copy_to(const Buffer& buffer, uint64_t offset = 0, const Stream& stream = {}) const {
    check(tn_cuda_array_copy_to(get(), buffer.get(), offset, stream.get()));
  }
};

struct Sampling {
  uint32_t flags = 0;  // TN_CUDA_SAMPLE_LINEAR_FILTER and the like
  std::array<tn_cuda_address_mode, 3> address = {};
  uint32_t max_anisotropy = 0;
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;
  std::array<float, 4> border = {};

  tn_cuda_sampling raw() const {
    return {sizeof(tn_cuda_sampling),
            flags,
            {address[0], address[1], address[2]},
            max_anisotropy,
            level_bias,
            min_level,
            max_level,
            {border[0], border[1], border[2], border[3]}};
  }
};

struct Texels {
  tn_cuda_format format = TN_CUDA_FORMAT_F32;
  uint64_t channels = 1;
  uint64_t width = 0;
  uint64_t height = 0;
  uint64_t pitch_bytes = 0;
  uint64_t offset = 0;
};

class Texture
    : public Handle<Texture, tn_cuda_texture, tn_cuda_texture_retain, tn_cuda_texture_release> {
 public:
  Texture() = default;
  explicit Texture(const Array& array, const Sampling& sampling = {}) {
    const tn_cuda_sampling raw = sampling.raw();
    check(tn_cuda_texture_create(array.get(), &raw, out()));
  }
  Texture(const Buffer& buffer, const Texels& texels, const Sampling& sampling = {}) {
    const tn_cuda_texels layout{sizeof layout,   texels.format, buffer.get(),  texels.offset,
                                texels.channels, texels.width,  texels.height, texels.pitch_bytes};
    const tn_cuda_sampling raw = sampling.raw();
    check(tn_cuda_texture_from_buffer(tn_buffer_device(buffer.get()), &layout, &raw, out()));
  }

  uint64_t native() const { return detail::result<uint64_t>(tn_cuda_texture_native, get()); }
};

class Surface
    : public Handle<Surface, tn_cuda_surface, tn_cuda_surface_retain, tn_cuda_surface_release> {
 public:
  Surface() = default;
  explicit Surface(const Array& array) { check(tn_cuda_surface_create(array.get(), out())); }

  uint64_t native() const { return detail::result<uint64_t>(tn_cuda_surface_native, get()); }
};

}  // namespace tn::inline TN_CPP_VERSION::cuda
