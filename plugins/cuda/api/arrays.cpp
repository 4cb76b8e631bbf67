#include <algorithm>
#include <bit>

#include "plugins/cuda/api/textures.h"

using namespace tenon::cuda;

tn_cuda_array::~tn_cuda_array() {
  if (mipmapped != nullptr) device.after_work([&] { driver().MipmappedArrayDestroy(mipmapped); });
  if (plain != nullptr && !parent) device.after_work([&] { driver().ArrayDestroy(plain); });
}

CUarray tn_cuda_array::plain_array() const {
  if (plain == nullptr) {
    tenon::fail(TN_INVALID_ARGUMENT,
                "the array is mipmapped; use one of its levels, from tn_cuda_array_level()");
  }
  return plain;
}

namespace tenon::cuda::api {
namespace {

std::string extent_text(const tn_cuda_array_spec& spec) {
  return cat(spec.width, spec.height != 0 ? cat("x", spec.height) : "",
             spec.depth != 0 ? cat("x", spec.depth) : "");
}

uint64_t array_bytes(const tn_cuda_array& array) {
  const tn_cuda_array_spec& spec = array.spec;
  return texel_bytes(spec.format, spec.channels) * spec.width * std::max(spec.height, 1U) *
         std::max(spec.depth, 1U);
}

enum class Direction { in, out };

void copy_texels(const Work& work, tn_cuda_array* array, Direction direction, const void* linear,
                 CUmemorytype type) {
  const tn_cuda_array_spec& spec = array->spec;
  CUDA_MEMCPY3D copy{};
  copy.WidthInBytes = texel_bytes(spec.format, spec.channels) * spec.width;
  copy.Height = std::max(spec.height, 1U);
  copy.Depth = std::max(spec.depth, 1U);
  if (direction == Direction::in) {
    copy.srcMemoryType = type;
    copy.srcHost = linear;
    copy.srcDevice = device_pointer(linear);
    copy.srcPitch = copy.WidthInBytes;
    copy.srcHeight = copy.Height;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = array->plain_array();
  } else {
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array->plain_array();
    copy.dstMemoryType = type;
    copy.dstHost = const_cast<void*>(linear);
    copy.dstDevice = device_pointer(linear);
    copy.dstPitch = copy.WidthInBytes;
    copy.dstHeight = copy.Height;
  }
  work.use(array);
  TN_CU(Memcpy3DAsync, &copy, work.stream().handle());
  work.finish();
}

void copy_with_host(tn_cuda_array* array, Direction direction, const void* data, uint64_t bytes,
                    tn_stream* stream) {
  if (data == nullptr) fail(TN_INVALID_ARGUMENT, "data is NULL");
  if (bytes != array_bytes(*array)) {
    fail(TN_INVALID_ARGUMENT, "the array of ", extent_text(array->spec), " has ",
         array_bytes(*array), " bytes, not ", bytes);
  }
  copy_texels(Work(array->device, stream), array, direction, data, CU_MEMORYTYPE_HOST);
}

void copy_with_buffer(tn_cuda_array* array, Direction direction, tn_buffer* buffer, uint64_t offset,
                      tn_stream* stream) {
  const Work work(array->device, stream);
  copy_texels(work, array, direction,
              buffer_range(buffer, offset, array_bytes(*array), work.handle()),
              CU_MEMORYTYPE_UNIFIED);
}

}  // namespace

uint64_t texel_bytes(tn_cuda_format format, uint64_t channels) {
  if (channels != 1 && channels != 2 && channels != 4) {
    fail(TN_INVALID_ARGUMENT, "a texel has 1, 2 or 4 channels, not ", channels);
  }
  // The formats have the values of the driver's CUarray_format.
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 4 * channels;
    default:
      fail(TN_UNSUPPORTED, "unknown format ", format);
  }
}

void array_create(tn_device* device, const tn_cuda_array_spec* spec, tn_cuda_array** out_array) {
  const tn_cuda_array_spec asked = read_request(&TN_GIVEN(spec), "spec");
  check_flags(asked.flags, TN_CUDA_ARRAY_SURFACE);
  texel_bytes(asked.format, asked.channels);
  if (asked.width == 0 || (asked.depth != 0 && asked.height == 0)) {
    fail(TN_INVALID_ARGUMENT, "an array needs a width, and with a depth also a height");
  }
  const unsigned most_levels = std::bit_width(std::max({asked.width, asked.height, asked.depth}));
  if (asked.levels > most_levels) {
    fail(TN_INVALID_ARGUMENT, "an array of ", extent_text(asked), " has at most ", most_levels,
         " levels, not ", asked.levels);
  }
  const auto array = make<tn_cuda_array>(DeviceRef(device), asked);
  const CUDA_ARRAY3D_DESCRIPTOR descriptor{
      asked.width,    asked.height,
      asked.depth,    static_cast<CUarray_format>(asked.format),
      asked.channels, asked.flags != 0 ? CUDA_ARRAY3D_SURFACE_LDST : 0U};
  const ContextScope scope(array->device->context());
  const BesideCapture beside;
  const CUresult result = asked.levels == 0 ? driver().Array3DCreate(&array->plain, &descriptor)
                                            : driver().MipmappedArrayCreate(
                                                  &array->mipmapped, &descriptor, asked.levels);
  if (result == CUDA_ERROR_INVALID_VALUE) {
    fail(TN_INVALID_ARGUMENT, "an array of ", extent_text(asked),
         " is over this GPU's limits, which its attributes maximum_texture* and maximum_surface* "
         "give");
  }
  check(result, "creating the array");
  *out_array = hand_out(array);
}

void array_level(tn_cuda_array* array, uint32_t level, tn_cuda_array** out_level) {
  tn_cuda_array_spec spec = array->spec;
  if (level >= spec.levels)
    fail(TN_INVALID_ARGUMENT, "the array has ", spec.levels, " mipmap levels, and so no level ",
         level);
  spec.levels = 0;
  for (uint32_t* size : {&spec.width, &spec.height, &spec.depth}) {
    if (*size != 0) *size = std::max(*size >> level, 1U);
  }
  const auto part = make<tn_cuda_array>(array->device, spec);
  part->parent = share(array);
  const ContextScope scope(array->device->context());
  TN_CU(MipmappedArrayGetLevel, &part->plain, array->mipmapped, level);
  *out_level = hand_out(part);
}

void array_describe(tn_cuda_array* array, tn_cuda_array_spec* out_spec) {
  write_reply(out_spec, array->spec, "out_spec");
}

void array_native(tn_cuda_array* array, void** out_native) {
  *out_native = array->plain != nullptr ? static_cast<void*>(array->plain) : array->mipmapped;
}

void array_write(tn_cuda_array* array, const void* data, uint64_t bytes, tn_stream* stream) {
  copy_with_host(array, Direction::in, data, bytes, stream);
}

void array_read(tn_cuda_array* array, void* data, uint64_t bytes, tn_stream* stream) {
  copy_with_host(array, Direction::out, data, bytes, stream);
}

void array_copy_from(tn_cuda_array* array, tn_buffer* buffer, uint64_t offset, tn_stream* stream) {
  copy_with_buffer(array, Direction::in, buffer, offset, stream);
}

void array_copy_to(tn_cuda_array* array, tn_buffer* buffer, uint64_t offset, tn_stream* stream) {
  check_host(sdk::host().buffer_check_writable(buffer));
  copy_with_buffer(array, Direction::out, buffer, offset, stream);
}

}  // namespace tenon::cuda::api
