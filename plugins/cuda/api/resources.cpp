// Memory resources.
#include <cstring>

#include "plugins/cuda/api/handle.h"
#include "plugins/cuda/device/memory.h"

struct tn_cuda_memory : tenon::cuda::api::Handle {
  tn_cuda_memory(tn_device* owner, std::shared_ptr<tenon::cuda::MemoryResource> memory)
      : device(owner), resource(std::move(memory)) {}

  tenon::cuda::api::DeviceRef device;
  std::shared_ptr<tenon::cuda::MemoryResource> resource;
};

namespace tenon::cuda::api {
namespace {

class AppAllocator final : public MemoryResource {
 public:
  AppAllocator(Device& device, const tn_cuda_memory_options& options)
      : MemoryResource(device, TN_CUDA_MEMORY_CUSTOM, options.limit_bytes), options_(options) {
    if (options.allocate == nullptr || options.deallocate == nullptr) {
      fail(TN_INVALID_ARGUMENT, "a custom resource needs both allocate and deallocate");
    }
  }

  Loan loan;

 private:
  void* take(uint64_t bytes, Stream& stream) override {
    void* address = options_.allocate(options_.user, bytes, stream.handle());
    if (device_pointer(address) % 256 != 0) {
      give_back(address, bytes, stream);
      fail(TN_INVALID_ARGUMENT, "the app's allocator gave ", address,
           ", which is not aligned to 256 bytes");
    }
    return address;
  }

  void give_back(void* address, uint64_t bytes, Stream& stream) override {
    options_.deallocate(options_.user, address, bytes, stream.handle());
  }

  tn_cuda_memory_options options_;
};

}  // namespace

void memory_create(tn_device* device, const tn_cuda_memory_options* options,
                   tn_cuda_memory** out_memory) {
  const tn_cuda_memory_options asked = read_request(options, "options");
  Device& owner = device_of(device);
  const auto memory = make<tn_cuda_memory>(device, nullptr);
  if (asked.kind == 0 || asked.kind == TN_CUDA_MEMORY_POOL) {
    memory->resource = pool_memory(owner, asked.limit_bytes);
  } else if (asked.kind == TN_CUDA_MEMORY_PLAIN) {
    memory->resource = plain_memory(owner, asked.limit_bytes);
  } else if (asked.kind == TN_CUDA_MEMORY_PINNED) {
    memory->resource = pinned_memory(owner, asked.limit_bytes);
  } else if (asked.kind == TN_CUDA_MEMORY_CUSTOM) {
    const auto allocator = std::make_shared<AppAllocator>(owner, asked);
    allocator->loan.begin(asked.release, asked.user);
    memory->resource = allocator;
  } else {
    fail(TN_UNSUPPORTED, "unknown kind of memory resource ", asked.kind);
  }
  *out_memory = hand_out(memory);
}

void device_memory(tn_device* device, tn_cuda_memory** out_memory) {
  *out_memory = hand_out(make<tn_cuda_memory>(device, device_of(device).memory()));
}

void device_set_memory(tn_device* device, tn_cuda_memory* memory) {
  if (memory->device.handle() != device)
    fail(TN_INVALID_ARGUMENT, "the resource is another device's");
  memory->device->set_memory(memory->resource);
}

void memory_describe(tn_cuda_memory* memory, tn_cuda_memory_info* out_info) {
  const ContextScope scope(memory->device->context());
  write_reply(out_info, memory->resource->describe(), "out_info");
}

void memory_trim(tn_cuda_memory* memory) {
  const ContextScope scope(memory->device->context());
  memory->resource->trim();
}

void stream_fill(tn_stream* handle, tn_buffer* buffer, uint64_t offset, uint64_t bytes,
                 const void* pattern, uint32_t pattern_bytes) {
  if (pattern_bytes != 1 && pattern_bytes != 2 && pattern_bytes != 4) {
    fail(TN_INVALID_ARGUMENT, "a pattern has 1, 2 or 4 bytes, not ", pattern_bytes);
  }
  uint32_t value = 0;
  std::memcpy(&value, &TN_GIVEN(static_cast<const char*>(pattern)), pattern_bytes);
  const Stream& stream = stream_of(handle);
  check_host(sdk::host().buffer_check_writable(buffer));
  const CUdeviceptr address = device_pointer(buffer_range(buffer, offset, bytes, handle));
  if (address % pattern_bytes != 0 || bytes % pattern_bytes != 0) {
    fail(TN_INVALID_ARGUMENT, bytes, " bytes at offset ", offset,
         " are not aligned to a pattern of ", pattern_bytes);
  }
  if (bytes == 0) return;
  const ContextScope scope(stream.context());
  if (pattern_bytes == 1) TN_CU(MemsetD8Async, address, value, bytes, stream.handle());
  if (pattern_bytes == 2) TN_CU(MemsetD16Async, address, value, bytes / 2, stream.handle());
  if (pattern_bytes == 4) TN_CU(MemsetD32Async, address, value, bytes / 4, stream.handle());
}

}  // namespace tenon::cuda::api
