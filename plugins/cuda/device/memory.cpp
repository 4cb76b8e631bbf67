#include "plugins/cuda/device/memory.h"

namespace tenon::cuda {
namespace {

void check_allocation(CUresult result, const Device& device, uint64_t bytes, const char* call) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    fail(TN_OUT_OF_MEMORY, "cuda:", device.gpu().index, " is out of memory: ", bytes,
         " bytes were asked for, and ", device.free_bytes(), " of ", device.gpu().memory_bytes,
         " are free");
  }
  check(result, call);
}

void* new_plain(const Device& device, uint64_t bytes) {
  const ContextScope scope(device.context());
  const BesideCapture beside;
  CUdeviceptr address = 0;
  check_allocation(driver().MemAlloc(&address, bytes), device, bytes, "cuMemAlloc");
  return reinterpret_cast<void*>(address);
}

void delete_plain(CUcontext context, void* address) {
  clean_up(context, [&] {
    const BesideCapture beside;
    driver().MemFree(device_pointer(address));
  });
}

void* new_pinned(CUcontext context, uint64_t bytes) {
  const ContextScope scope(context);
  const BesideCapture beside;
  void* address = nullptr;
  const CUresult result =
      driver().MemHostAlloc(&address, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    fail(TN_OUT_OF_MEMORY, "cuda: cannot pin ", bytes, " bytes of host memory");
  }
  check(result, "cuMemHostAlloc");
  return address;
}

void delete_pinned(CUcontext context, void* address) {
  clean_up(context, [&] {
    const BesideCapture beside;
    driver().MemFreeHost(address);
  });
}

class Pool final : public MemoryResource {
 public:
  Pool(Device& device, uint64_t limit) : device_(device) {
    const ContextScope scope(device.context());
    const BesideCapture beside;
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device.gpu().index};
    properties.maxSize = limit;
    TN_CU(MemPoolCreate, &pool_, &properties);
    // By default a pool hands its spare memory back at every wait.
    cuuint64_t threshold = UINT64_MAX;
    TN_CU(MemPoolSetAttribute, pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  }

  ~Pool() override {
    clean_up(device_.context(), [&] { driver().MemPoolDestroy(pool_); });
  }

  void* allocate(uint64_t bytes, Stream& stream) override {
    const ContextScope scope(stream.context());
    CUdeviceptr address = 0;
    check_allocation(driver().MemAllocFromPoolAsync(&address, bytes, pool_, stream.handle()),
                     device_, bytes, "cuMemAllocFromPoolAsync");
    return reinterpret_cast<void*>(address);
  }

  void deallocate(void* address, uint64_t /*bytes*/, Stream& stream) override {
    const ContextScope scope(stream.context());
    TN_CU(MemFreeAsync, device_pointer(address), stream.handle());
  }

 private:
  Device& device_;
  CUmemoryPool pool_ = nullptr;
};

// Memory that the driver does not order on a stream, so that its release has to wait.
class Unordered final : public MemoryResource {
 public:
  Unordered(Device& device, bool pinned) : device_(device), pinned_(pinned) {}

  void* allocate(uint64_t bytes, Stream& /*stream*/) override {
    return pinned_ ? new_pinned(device_.context(), bytes) : new_plain(device_, bytes);
  }

  void deallocate(void* address, uint64_t /*bytes*/, Stream& stream) override {
    const ContextScope scope(stream.context());
    const BesideCapture beside;
    TN_CU(StreamSynchronize, stream.handle());
    (pinned_ ? delete_pinned : delete_plain)(device_.context(), address);
  }

 private:
  Device& device_;
  bool pinned_;
};

}  // namespace

std::shared_ptr<MemoryResource> pool_memory(Device& device, uint64_t limit) {
  return std::make_shared<Pool>(device, limit);
}

std::shared_ptr<MemoryResource> plain_memory(Device& device) {
  return std::make_shared<Unordered>(device, false);
}

std::shared_ptr<MemoryResource> pinned_memory(Device& device) {
  return std::make_shared<Unordered>(device, true);
}

std::shared_ptr<void> allocate_plain(const Device& device, uint64_t bytes) {
  return {new_plain(device, bytes),
          [context = device.context()](void* address) { delete_plain(context, address); }};
}

std::shared_ptr<void> allocate_pinned(CUcontext context, uint64_t bytes) {
  return {new_pinned(context, bytes),
          [context](void* address) { delete_pinned(context, address); }};
}

}  // namespace tenon::cuda
