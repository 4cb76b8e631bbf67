#include "plugins/cuda/device/memory.h"

namespace tenon::cuda {
namespace {

// Null if the call ran out of memory.
void* allocated(CUresult result, CUdeviceptr address, const char* call) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, call);
  return reinterpret_cast<void*>(address);
}

void* new_plain(uint64_t bytes) {
  const BesideCapture beside;
  CUdeviceptr address = 0;
  const CUresult result = driver().MemAlloc(&address, bytes);
  return allocated(result, address, "cuMemAlloc");
}

void* new_pinned(uint64_t bytes) {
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

void delete_unordered(CUcontext context, void* address, bool pinned) {
  clean_up(context, [&] {
    pinned ? driver().MemFreeHost(address) : driver().MemFree(device_pointer(address));
  });
}

[[noreturn]] void fail_out_of_memory(const Device& device, uint64_t bytes) {
  fail(TN_OUT_OF_MEMORY, "cuda:", device.gpu().index, " is out of memory: ", bytes,
       " bytes were asked for, and ", free_bytes(device.context()), " of ",
       device.gpu().memory_bytes, " are free");
}

class Pool final : public MemoryResource {
 public:
  Pool(Device& device, uint64_t limit) : MemoryResource(device, TN_CUDA_MEMORY_POOL, limit) {
    const ContextScope scope(device.context());
    const BesideCapture beside;
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device.gpu().index};
    TN_CU(MemPoolCreate, &pool_, &properties);
    // By default a pool hands its spare memory back at every wait.
    cuuint64_t threshold = UINT64_MAX;
    const CUresult kept =
        driver().MemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
    if (kept != CUDA_SUCCESS) driver().MemPoolDestroy(pool_);
    check(kept, "cuMemPoolSetAttribute");
  }

  ~Pool() override {
    device().free_spare_blocks();
    clean_up(device().context(), [&] { driver().MemPoolDestroy(pool_); });
  }

  tn_cuda_memory_info describe() const override {
    tn_cuda_memory_info info = MemoryResource::describe();
    const BesideCapture beside;
    TN_CU(MemPoolGetAttribute, pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &info.reserved_bytes);
    info.native = pool_;
    return info;
  }

  void trim() override {
    device().free_spare_blocks();
    device().drain();
    const BesideCapture beside;
    TN_CU(MemPoolTrimTo, pool_, 0);
  }

  void set_access(int peer, bool enabled) override {
    const CUmemAccessDesc access{
        {CU_MEM_LOCATION_TYPE_DEVICE, peer},
        enabled ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE};
    TN_CU(MemPoolSetAccess, pool_, &access, 1);
  }

 private:
  void* take(uint64_t bytes, Stream& stream) override {
    SpareBlocks* spares = stream.spare_blocks();
    if (void* address = spares != nullptr ? spares->take(pool_, bytes) : nullptr) return address;
    if (bytes > device().gpu().memory_bytes) return nullptr;
    const BesideCapture beside;
    for (int attempt = 0; attempt < 2; ++attempt) {
      CUdeviceptr address = 0;
      const CUresult result =
          driver().MemAllocFromPoolAsync(&address, bytes, pool_, stream.handle());
      if (void* taken = allocated(result, address, "cuMemAllocFromPoolAsync")) return taken;
      // Queued releases may make room. And a pool that has failed holds all of the GPU's memory.
      trim();
    }
    return nullptr;
  }

  void give_back(void* address, uint64_t bytes, Stream& stream) override {
    if (SpareBlocks* spares = stream.spare_blocks())
      address = spares->offer({pool_, bytes, address});
    if (address == nullptr) return;
    const BesideCapture beside;
    TN_CU(MemFreeAsync, device_pointer(address), stream.handle());
  }

  CUmemoryPool pool_ = nullptr;
};

// Memory that the driver does not order on a stream, so that its release has to wait.
class Unordered final : public MemoryResource {
 public:
  using MemoryResource::MemoryResource;

 private:
  bool pinned() const { return describe().kind == TN_CUDA_MEMORY_PINNED; }

  void* take(uint64_t bytes, Stream& /*stream*/) override {
    return pinned() ? new_pinned(bytes) : new_plain(bytes);
  }

  void give_back(void* address, uint64_t /*bytes*/, Stream& stream) override {
    const BesideCapture beside;
    TN_CU(StreamSynchronize, stream.handle());
    delete_unordered(device().context(), address, pinned());
  }
};

}  // namespace

void* MemoryResource::allocate(uint64_t bytes, Stream& stream) {
  if (stream.capturing()) {
    const BesideCapture beside;
    void* address = allocate(bytes, device_.side_stream());
    try {
      device_.side_stream().wait();
    } catch (...) {
      deallocate(address, bytes, device_.side_stream());
      throw;
    }
    return address;
  }
  const uint64_t before = used_.fetch_add(bytes);
  try {
    if (limit_ != 0 && (bytes > limit_ || before > limit_ - bytes)) {
      fail(TN_OUT_OF_MEMORY, "cuda:", device_.gpu().index, ": ", bytes,
           " bytes were asked for, and ", before, " of the memory resource's limit of ", limit_,
           " are in use");
    }
    const ContextScope scope(stream.context());
    void* address = take(bytes, stream);
    if (address == nullptr) fail_out_of_memory(device_, bytes);
    uint64_t peak = peak_;
    while (peak < before + bytes && !peak_.compare_exchange_weak(peak, before + bytes)) {
    }
    return address;
  } catch (...) {
    used_ -= bytes;
    throw;
  }
}

void MemoryResource::deallocate(void* address, uint64_t bytes, Stream& stream) {
  const ContextScope scope(stream.context());
  give_back(address, bytes, stream);
  used_ -= bytes;
}

tn_cuda_memory_info MemoryResource::describe() const {
  return {sizeof(tn_cuda_memory_info), kind_, limit_, used_, peak_, used_};
}

std::shared_ptr<MemoryResource> pool_memory(Device& device, uint64_t limit) {
  return std::make_shared<Pool>(device, limit);
}

std::shared_ptr<MemoryResource> plain_memory(Device& device, uint64_t limit) {
  return std::make_shared<Unordered>(device, TN_CUDA_MEMORY_PLAIN, limit);
}

std::shared_ptr<MemoryResource> pinned_memory(Device& device, uint64_t limit) {
  return std::make_shared<Unordered>(device, TN_CUDA_MEMORY_PINNED, limit);
}

std::shared_ptr<void> allocate_plain(const Device& device, uint64_t bytes) {
  const ContextScope scope(device.context());
  void* address = new_plain(bytes);
  if (address == nullptr) fail_out_of_memory(device, bytes);
  return {address,
          [context = device.context()](void* unused) { delete_unordered(context, unused, false); }};
}

std::shared_ptr<void> allocate_pinned(CUcontext context, uint64_t bytes) {
  const ContextScope scope(context);
  return {new_pinned(bytes), [context](void* unused) { delete_unordered(context, unused, true); }};
}

}  // namespace tenon::cuda
