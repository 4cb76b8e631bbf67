#include <tenon/dlpack.h>

#include <memory>

#include "core/interop/dlpack_types.h"
#include "core/memory/tensor.h"

namespace tenon::core {
namespace {

struct DlpackType {
  tn_type type;
  uint8_t code;
};

constexpr uint8_t dlpack_bool = 6;
constexpr DlpackType dlpack_types[] = {
    {TN_F32, kDLFloat}, {TN_F16, kDLFloat}, {TN_BF16, kDLBfloat}, {TN_I8, kDLInt},
    {TN_I32, kDLInt},   {TN_I64, kDLInt},   {TN_U8, kDLUInt},     {TN_BOOL, dlpack_bool}};

tn_type type_from_dlpack(DLDataType theirs) {
  for (const auto& [type, code] : dlpack_types) {
    if (theirs.code == code && theirs.bits == 8 * type_info(type).block_bytes && theirs.lanes == 1)
      return type;
  }
  fail(TN_UNSUPPORTED, "Tenon has no type for DLPack's code ", +theirs.code, " with ", +theirs.bits,
       " bits and ", theirs.lanes, " lanes; it has F32, F16, BF16, I8, U8, I32, I64 and BOOL");
}

DLDataType type_to_dlpack(const TypeInfo& ours) {
  for (const auto& [type, code] : dlpack_types) {
    if (type == ours.type) return {code, static_cast<uint8_t>(8 * ours.block_bytes), 1};
  }
  fail(TN_UNSUPPORTED, "DLPack has no type for ", ours.name, "; export a view of its bytes as U8");
}

// `device`, if it can address memory at `place`, or for NULL the device that is there.
Ref<tn_device> device_from_dlpack(tn_device* device, DLDevice place) {
  const bool host = place.device_type == kDLCPU || place.device_type == kDLCUDAHost;
  if (!host && place.device_type != kDLCUDA && place.device_type != kDLCUDAManaged) {
    fail(TN_UNSUPPORTED, "Tenon has no device for DLPack's device type ", +place.device_type);
  }
  const std::string id = host ? "cpu" : cat("cuda:", place.device_id);
  if (device == nullptr) return tn_runtime::or_default(nullptr).open(id.c_str(), "");
  device->check_usable();
  // Managed memory has the number 0, whichever GPU uses it.
  const bool shared =
      place.device_type == kDLCUDAManaged && device->hardware.backend->name == "cuda";
  if (host ? !device->host_memory() : !shared && device->id() != id) {
    fail(TN_INVALID_ARGUMENT, "the tensor's memory is on ", id, ", not on ", device->id());
  }
  return Ref<tn_device>(device);
}

DLDevice device_to_dlpack(const tn_buffer& buffer) {
  const Hardware& hardware = buffer.device->hardware;
  if (hardware.backend->name == "cuda") {
    return buffer.on_host ? DLDevice{kDLCUDAHost, 0}
                          : DLDevice{kDLCUDA, static_cast<int>(hardware.index)};
  }
  if (!buffer.on_host) fail(TN_UNSUPPORTED, "DLPack has no device type for ", hardware.id);
  return {kDLCPU, 0};
}

template <class Managed>
tn_tensor* import_tensor(tn_device* device, Managed& managed, bool read_only) {
  const DLTensor& theirs = managed.dl_tensor;
  Format format(type_from_dlpack(theirs.dtype),
                given_axes(theirs.shape, static_cast<uint32_t>(theirs.ndim), "the shape"));
  if (theirs.strides != nullptr) format.set_strides(theirs.strides);

  // The buffer is the stretch of memory that the elements span, whichever way the strides run.
  const int64_t width = type_info(format.type).block_bytes;
  const auto [lowest, highest] =
      format.extent.elements == 0 ? std::pair<int64_t, int64_t>{0, -1} : reach(format);
  const auto data = reinterpret_cast<uintptr_t>(theirs.data);
  const uintptr_t address = format.extent.elements == 0 ? 0 : data + theirs.byte_offset;
  if (format.extent.elements != 0) {
    if (data == 0 || address % width != 0) {
      fail(TN_INVALID_ARGUMENT, "the tensor's data is NULL, or not aligned to its elements");
    }
    if (address < data || static_cast<uint64_t>(-lowest * width) >= address ||
        static_cast<uint64_t>((highest + 1) * width) > UINTPTR_MAX - address) {
      fail(TN_INVALID_ARGUMENT, "the tensor's offset and strides overflow the address space");
    }
  }
  char* first = reinterpret_cast<char*>(address);
  const auto buffer = make<tn_buffer>(*device_from_dlpack(device, theirs.device),
                                      (highest - lowest + 1) * width, false);
  buffer->address = first + lowest * width;
  buffer->read_only = read_only;
  auto* tensor = new tn_tensor(format, {buffer.get(), first});
  buffer->lender = &managed;
  buffer->give_back = [](void* lender) {
    auto* lent = static_cast<Managed*>(lender);
    if (lent->deleter != nullptr) lent->deleter(lent);
  };
  return tensor;
}

template <class Managed>
Managed* export_tensor(tn_tensor& tensor, tn_stream* stream) {
  auto managed = std::make_unique<Managed>();
  tn_buffer& buffer = *tensor.buffer;
  tn_stream& consumer = stream_on(*buffer.device, stream);
  managed->dl_tensor = {tensor.extent.elements != 0 ? tensor.address : nullptr,
                        device_to_dlpack(buffer),
                        static_cast<int>(tensor.rank),
                        type_to_dlpack(type_info(tensor.type)),
                        tensor.sizes.data(),
                        tensor.strides.data(),
                        0};
  if (!consumer.capturing()) buffer.precede(consumer);
  if (stream != nullptr) {
    buffer.use_on(consumer);
  } else {
    consumer.wait();
  }
  tensor.retain();
  managed->manager_ctx = &tensor;
  managed->deleter = [](Managed* finished) {
    static_cast<tn_tensor*>(finished->manager_ctx)->release();
    delete finished;
  };
  return managed.release();
}

}  // namespace
}  // namespace tenon::core

using namespace tenon;
using namespace tenon::core;

tn_status tn_tensor_from_dlpack(tn_device* device, DLManagedTensorVersioned* managed,
                                tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    if (TN_GIVEN(managed).version.major != 1) {
      fail(TN_UNSUPPORTED, "the tensor is of DLPack ", managed->version.major,
           ", and Tenon reads version 1");
    }
    out = import_tensor(device, *managed, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
  });
}

tn_status tn_tensor_from_legacy_dlpack(tn_device* device, DLManagedTensor* managed,
                                       tn_tensor** out_tensor) {
  return api([&] {
    tn_tensor*& out = TN_GIVEN(out_tensor);
    out = import_tensor(device, TN_GIVEN(managed), false);
  });
}

tn_status tn_tensor_to_dlpack(tn_tensor* tensor, tn_stream* stream,
                              DLManagedTensorVersioned** out_managed) {
  return api([&] {
    DLManagedTensorVersioned*& out = TN_GIVEN(out_managed);
    out = export_tensor<DLManagedTensorVersioned>(TN_GIVEN(tensor), stream);
    out->version = {1, 0};
    out->flags = tensor->buffer->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  });
}

tn_status tn_tensor_to_legacy_dlpack(tn_tensor* tensor, tn_stream* stream,
                                     DLManagedTensor** out_managed) {
  return api([&] {
    DLManagedTensor*& out = TN_GIVEN(out_managed);
    TN_GIVEN(tensor).buffer->check_writable();
    out = export_tensor<DLManagedTensor>(*tensor, stream);
  });
}
