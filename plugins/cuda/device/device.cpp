#include "plugins/cuda/device/device.h"

#include <algorithm>
#include <array>

#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/device/staging.h"

namespace tenon::cuda {
namespace {

std::shared_ptr<CUctx_st> retain_primary_context(CUdevice device) {
  check(fatal_error, nullptr);
  CUcontext context = nullptr;
  TN_CU(DevicePrimaryCtxRetain, &context, device);
  return {context, [device](CUcontext) {
            if (fatal_error == CUDA_SUCCESS) driver().DevicePrimaryCtxRelease(device);
          }};
}

}  // namespace

Gpu::Gpu(int ordinal) : index(ordinal) {
  TN_CU(DeviceGet, &handle, index);
  std::array<char, 256> text{};
  TN_CU(DeviceGetName, text.data(), text.size() - 1, handle);
  name = text.data();
  TN_CU(DeviceTotalMem, &memory_bytes, handle);
  capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
               attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  TN_CU(DeviceGetAttribute, &value, which, handle);
  return value;
}

const std::vector<NamedAttribute>& device_attributes() {
  static const auto* const attributes = new std::vector<NamedAttribute>{
#include "device_attributes.inc"
  };
  return *attributes;
}

int named_attribute(const Gpu& gpu, std::string_view name) {
  const auto found = std::ranges::find(device_attributes(), name, &NamedAttribute::name);
  if (found == device_attributes().end()) {
    fail(TN_NOT_FOUND, "cuda: no attribute is named '", name,
         "'; the names are those of CU_DEVICE_ATTRIBUTE_* in lower case, such as warp_size");
  }
  int value = 0;
  if (driver().DeviceGetAttribute(&value, static_cast<CUdevice_attribute>(found->code),
                                  gpu.handle) != CUDA_SUCCESS) {
    fail(TN_UNSUPPORTED, "cuda: this driver does not report '", name, "'");
  }
  return value;
}

Device::Device(int index, std::string_view options)
    : gpu_(index),
      options_("cuda", options, {"portable", "tune"}),
      context_(retain_primary_context(gpu_.handle)),
      memory_(gpu_.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0
                  ? pool_memory(*this, 0)
                  : plain_memory(*this)),
      staging_(std::make_unique<Staging>(context())) {}

Device::~Device() = default;

std::shared_ptr<MemoryResource> Device::memory() const {
  const std::lock_guard lock(mutex_);
  return memory_;
}

void Device::set_memory(std::shared_ptr<MemoryResource> resource) {
  const std::lock_guard lock(mutex_);
  memory_.swap(resource);
}

uint64_t Device::free_bytes() const {
  const ContextScope scope(context());
  size_t free = 0;
  size_t total = 0;
  TN_CU(MemGetInfo, &free, &total);
  return free;
}

Fault* Device::take_fault() {
  const std::lock_guard lock(mutex_);
  if (spare_faults_.empty()) {
    constexpr size_t count = 1024;
    const auto& page = fault_pages_.emplace_back(allocate_pinned(context(), count * sizeof(Fault)));
    for (size_t i = 0; i < count; ++i) spare_faults_.push_back(static_cast<Fault*>(page.get()) + i);
  }
  // The longest unused goes first, since a destroyed stream's work may still be running.
  Fault* fault = spare_faults_.front();
  spare_faults_.pop_front();
  *fault = {};
  return fault;
}

void Device::return_fault(Fault* fault) {
  const std::lock_guard lock(mutex_);
  spare_faults_.push_back(fault);
}

}  // namespace tenon::cuda
