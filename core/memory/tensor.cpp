#include "core/memory/tensor.h"

#include <tenon/plan.h>

using namespace tenon;
using namespace tenon::core;

Format::Format(tn_type element, std::span<const int64_t> axes)
    : type(element), rank(axes.size()), extent(measure(element, axes)) {
  int64_t stride = 1;
  for (uint32_t axis = rank; axis-- > 0;) {
    sizes[axis] = axes[axis];
    strides[axis] = stride;
    stride *= std::max<int64_t>(axes[axis], 1);
  }
}

tn_tensor_info Format::info() const {
  return {0, type, rank, contiguous, sizes.data(), strides.data(), extent.elements, extent.bytes};
}

std::pair<int64_t, int64_t> tenon::core::reach(const Format& format) {
  std::pair<int64_t, int64_t> ends{0, 0};
  for (uint32_t axis = 0; axis < format.rank; ++axis) {
    int64_t step = 0;
    int64_t& end = format.strides[axis] < 0 ? ends.first : ends.second;
    if (__builtin_mul_overflow(format.strides[axis], format.sizes[axis] - 1, &step) ||
        __builtin_add_overflow(end, step, &end) || end > INT64_MAX / 32 || end < INT64_MIN / 32) {
      fail(TN_INVALID_ARGUMENT, "the strides of ", format.text(), " overflow");
    }
  }
  return ends;
}

Ref<tn_tensor> tn_tensor::create(tn_device& device, const Format& format) {
  return make<tn_tensor>(format, start_of(*tn_buffer::create(device, format.extent.bytes)));
}

tn_tensor::~tn_tensor() {
  for (tn_plan* helper : helpers) tn_plan_release(helper);
}

void Format::set_strides(const int64_t* steps) {
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const bool matters = sizes[axis] > 1 && extent.elements > 0;
    if (matters && steps[axis] != strides[axis]) contiguous = false;
    strides[axis] = steps[axis];
  }
}

namespace {

void check_view(const Format& format, const tn_buffer& buffer, uint64_t offset) {
  buffer.check_range(offset, format.contiguous ? format.extent.bytes : 0);
  if (format.contiguous) return;
  if (is_quantized(format.type)) fail(TN_INVALID_ARGUMENT, "a quantised tensor must be contiguous");
  const int64_t width = type_info(format.type).block_bytes;
  if (reinterpret_cast<uintptr_t>(buffer.address + offset) % width != 0) {
    fail(TN_INVALID_ARGUMENT, "a strided tensor must be aligned to its elements' ", width,
         " bytes");
  }
  const auto [lowest, highest] = reach(format);
  const auto before = static_cast<uint64_t>(-lowest * width);
  if (before > offset)
    fail(TN_INVALID_ARGUMENT, "the strides reach before the start of the buffer");
  buffer.check_range(offset - before, (highest - lowest + 1) * width);
}

}  // namespace

TN_DEFINE_OWNERSHIP(tensor)

tn_status tn_tensor_create(tn_device* device, tn_type type, uint32_t rank, const int64_t* shape,
                           tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    out = tn_tensor::create(TN_GIVEN(device), {type, given_axes(shape, rank, "shape")}).detach();
  });
}

tn_status tn_tensor_create_like(const tn_tensor* other, tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    const tn_tensor& model = TN_GIVEN(other);
    out = tn_tensor::create(*model.buffer->device, {model.type, model.shape()}).detach();
  });
}

tn_status tn_tensor_create_set(tn_device* device, const tn_tensor_spec* const* specs,
                               uint64_t count, tn_tensor** out_tensors) {
  return api([&] {
    const std::span<tn_tensor*> out = given_array(out_tensors, count, "out_tensors");
    std::vector<std::pair<Format, uint64_t>> members;
    uint64_t end = 0;
    for (const tn_tensor_spec* theirs : given_array(specs, count, "specs")) {
      const tn_tensor_spec spec = read_request(&given(theirs, "a spec"), "a spec");
      members.emplace_back(Format(spec.type, given_axes(spec.shape, spec.rank, "a shape")), end);
      end = add_aligned(end, members.back().first.extent.bytes);
    }
    const Ref<tn_buffer> buffer = tn_buffer::create(TN_GIVEN(device), end);
    std::vector<Ref<tn_tensor>> tensors;
    tensors.reserve(count);
    for (const auto& [format, offset] : members) {
      tensors.push_back(make<tn_tensor>(format, start_of(*buffer) + offset));
    }
    for (size_t i = 0; i < count; ++i) out[i] = tensors[i].detach();
  });
}

tn_status tn_tensor_view(tn_buffer* buffer, uint64_t offset, tn_type type, uint32_t rank,
                         const int64_t* shape, const int64_t* strides, tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    Format format(type, given_axes(shape, rank, "shape"));
    if (strides != nullptr) format.set_strides(strides);
    check_view(format, TN_GIVEN(buffer), offset);
    out = new tn_tensor(format, start_of(*buffer) + offset);
  });
}

tn_status tn_tensor_narrow(tn_tensor* tensor, int32_t axis, int64_t start, int64_t count,
                           tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    const int64_t rank = TN_GIVEN(tensor).rank;
    if (axis < -rank || axis >= rank)
      fail(TN_INVALID_ARGUMENT, tensor->text(), " has no axis ", axis);
    const int64_t cut = axis < 0 ? axis + rank : axis;
    if (start < 0 || count < 0 || count > tensor->sizes[cut] - start) {
      fail(TN_INVALID_ARGUMENT, count, " elements from ", start, " do not lie inside axis ", axis,
           " of ", tensor->text());
    }
    auto sizes = tensor->sizes;
    sizes[cut] = count;
    Format format(tensor->type, {sizes.data(), tensor->rank});
    format.set_strides(tensor->strides.data());
    const int64_t skipped = format.extent.elements > 0 ? start * tensor->strides[cut] : 0;
    if (skipped % type_info(format.type).block_size != 0) {
      fail(TN_INVALID_ARGUMENT, "element ", start, " is inside a block of ", tensor->text());
    }
    const uint64_t offset =
        tensor->address - tensor->buffer->address + bytes_of(format.type, skipped);
    check_view(format, *tensor->buffer, offset);
    out = new tn_tensor(format, start_of(*tensor->buffer) + offset);
  });
}

tn_status tn_tensor_describe(const tn_tensor* tensor, tn_tensor_info* out_info) {
  return api([&] {
    tn_tensor_info info = TN_GIVEN(tensor).info();
    info.device = tensor->buffer->device.get();
    info.buffer = tensor->buffer.get();
    info.offset = tensor->address - tensor->buffer->address;
    write_reply(out_info, info, "out_info");
  });
}
