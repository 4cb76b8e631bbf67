#include "plugins/cuda/api/textures.h"

#include <algorithm>
#include <array>

namespace tenon::cuda::api {
namespace {

CUDA_TEXTURE_DESC describe_sampling(const tn_cuda_sampling* sampling, tn_cuda_format format,
                                    uint32_t levels) {
  const tn_cuda_sampling asked = read_request(sampling, "sampling");
  check_flags(asked.flags, 2 * TN_CUDA_SAMPLE_EXACT_TRILINEAR - 1);
  const auto has = [&](uint32_t flag) { return (asked.flags & flag) != 0; };
  const bool floats = format == TN_CUDA_FORMAT_F16 || format == TN_CUDA_FORMAT_F32;
  const bool normalized = has(TN_CUDA_SAMPLE_NORMALIZED_COORDS) || levels != 0;
  if (has(TN_CUDA_SAMPLE_NORMALIZED_READ) &&
      (format == TN_CUDA_FORMAT_U32 || format == TN_CUDA_FORMAT_I32)) {
    fail(TN_INVALID_ARGUMENT, "32-bit integers cannot be read as normalised floats");
  }
  if (has(TN_CUDA_SAMPLE_LINEAR_FILTER | TN_CUDA_SAMPLE_LINEAR_MIPMAPS) && !floats &&
      !has(TN_CUDA_SAMPLE_NORMALIZED_READ)) {
    fail(TN_INVALID_ARGUMENT, "only floats are interpolated; add TN_CUDA_SAMPLE_NORMALIZED_READ");
  }

  CUDA_TEXTURE_DESC description{};
  for (int axis = 0; axis < 3; ++axis) {
    const tn_cuda_address_mode mode = asked.address[axis];
    if (mode < TN_CUDA_ADDRESS_CLAMP || mode > TN_CUDA_ADDRESS_BORDER)
      fail(TN_UNSUPPORTED, "unknown address mode ", mode);
    // The GPU would clamp without a word.
    if ((mode == TN_CUDA_ADDRESS_WRAP || mode == TN_CUDA_ADDRESS_MIRROR) && !normalized) {
      fail(TN_INVALID_ARGUMENT, "wrapping and mirroring need TN_CUDA_SAMPLE_NORMALIZED_COORDS");
    }
    description.addressMode[axis] =
        std::array{CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_MIRROR,
                   CU_TR_ADDRESS_MODE_BORDER}[mode];
  }
  const auto filter = [&](uint32_t flag) {
    return has(flag) ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
  };
  description.filterMode = filter(TN_CUDA_SAMPLE_LINEAR_FILTER);
  description.mipmapFilterMode = filter(TN_CUDA_SAMPLE_LINEAR_MIPMAPS);
  description.flags =
      (floats || has(TN_CUDA_SAMPLE_NORMALIZED_READ) ? 0 : CU_TRSF_READ_AS_INTEGER) |
      (normalized ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
      (has(TN_CUDA_SAMPLE_SRGB) ? CU_TRSF_SRGB : 0) |
      (has(TN_CUDA_SAMPLE_EXACT_TRILINEAR) ? CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION : 0);
  description.maxAnisotropy = asked.max_anisotropy;
  description.mipmapLevelBias = asked.level_bias;
  description.minMipmapLevelClamp = asked.min_level;
  description.maxMipmapLevelClamp =
      asked.max_level != 0 ? asked.max_level : std::max(levels, 1U) - 1.0F;
  std::ranges::copy(asked.border, description.borderColor);
  return description;
}

tn_cuda_texture* new_texture(const DeviceRef& device, std::shared_ptr<void> memory,
                             const CUDA_RESOURCE_DESC& resource,
                             const CUDA_TEXTURE_DESC& sampling) {
  const auto texture = make<tn_cuda_texture>(device);
  texture->memory = std::move(memory);
  const ContextScope scope(device->context());
  const BesideCapture beside;
  TN_CU(TexObjectCreate, &texture->native, &resource, &sampling, nullptr);
  texture->destroy_native = driver().TexObjectDestroy;
  return hand_out(texture);
}

CUDA_RESOURCE_DESC array_resource(const tn_cuda_array& array) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = array.plain_array();
  return resource;
}

}  // namespace

View::~View() {
  if (destroy_native != nullptr) device.after_work([&] { destroy_native(native); });
}

void texture_create(tn_cuda_array* array, const tn_cuda_sampling* sampling,
                    tn_cuda_texture** out_texture) {
  CUDA_RESOURCE_DESC resource{};
  if (array->mipmapped == nullptr) {
    resource = array_resource(*array);
  } else {
    resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    resource.res.mipmap.hMipmappedArray = array->mipmapped;
  }
  *out_texture = new_texture(array->device, share(array), resource,
                             describe_sampling(sampling, array->spec.format, array->spec.levels));
}

void texture_from_buffer(tn_device* device, const tn_cuda_texels* texels,
                         const tn_cuda_sampling* sampling, tn_cuda_texture** out_texture) {
  const tn_cuda_texels asked = read_request(&TN_GIVEN(texels), "texels");
  if (asked.width == 0 || std::max({asked.width, asked.height, asked.pitch_bytes}) > INT32_MAX) {
    fail(TN_INVALID_ARGUMENT, "a texture needs a width, and its sizes must be under 2^31");
  }
  const uint64_t row = texel_bytes(asked.format, asked.channels) * asked.width;
  const uint64_t pitch = asked.pitch_bytes != 0 ? asked.pitch_bytes : row;
  if (pitch < row)
    fail(TN_INVALID_ARGUMENT, "a pitch of ", pitch, " bytes is less than a row's ", row);
  const uint64_t rows_before_last = std::max<uint64_t>(asked.height, 1) - 1;
  if (rows_before_last > INT64_MAX / pitch)
    fail(TN_INVALID_ARGUMENT, "the texture's size overflows");
  const CUdeviceptr address = device_pointer(
      buffer_range(asked.buffer, asked.offset, rows_before_last * pitch + row, nullptr));

  const DeviceRef owner(device);
  const auto check_alignment = [&](const char* what, uint64_t value, CUdevice_attribute attribute) {
    const int step = owner->gpu().attribute(attribute);
    if (value % step != 0)
      fail(TN_INVALID_ARGUMENT, "a texture's ", what, " must be a multiple of ", step, " bytes");
  };
  check_alignment("address", address, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
  const auto format = static_cast<CUarray_format>(asked.format);
  const auto channels = static_cast<unsigned>(asked.channels);
  const CUDA_TEXTURE_DESC description = describe_sampling(sampling, asked.format, 0);
  CUDA_RESOURCE_DESC resource{};
  if (asked.height == 0) {
    // The driver would ignore these without a word.
    if (description.filterMode != CU_TR_FILTER_MODE_POINT ||
        description.addressMode[0] != CU_TR_ADDRESS_MODE_CLAMP) {
      fail(TN_INVALID_ARGUMENT, "a line of texels has no filter or address mode; give it a height");
    }
    resource.resType = CU_RESOURCE_TYPE_LINEAR;
    resource.res.linear = {address, format, channels, row};
  } else {
    check_alignment("pitch", pitch, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    resource.resType = CU_RESOURCE_TYPE_PITCH2D;
    resource.res.pitch2D = {address, format, channels, asked.width, asked.height, pitch};
  }
  *out_texture = new_texture(owner, share(asked.buffer), resource, description);
}

void surface_create(tn_cuda_array* array, tn_cuda_surface** out_surface) {
  if ((array->spec.flags & TN_CUDA_ARRAY_SURFACE) == 0) {
    fail(TN_INVALID_ARGUMENT, "the array was created without TN_CUDA_ARRAY_SURFACE");
  }
  const CUDA_RESOURCE_DESC resource = array_resource(*array);
  const auto surface = make<tn_cuda_surface>(array->device);
  surface->memory = share(array);
  const ContextScope scope(array->device->context());
  const BesideCapture beside;
  TN_CU(SurfObjectCreate, &surface->native, &resource);
  surface->destroy_native = driver().SurfObjectDestroy;
  *out_surface = hand_out(surface);
}

void texture_native(tn_cuda_texture* texture, uint64_t* out_native) {
  *out_native = texture->native;
}
void surface_native(tn_cuda_surface* surface, uint64_t* out_native) {
  *out_native = surface->native;
}

}  // namespace tenon::cuda::api
