#include "plugins/cuda/device/device.h"

#include <array>
#include <deque>

#include "plugins/cuda/device/event.h"
#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/device/staging.h"
#include "plugins/cuda/driver/attributes.h"

namespace tenon::cuda {

// Pinning memory is slow, so records are cut from pages. A CUDA graph may hold one for longer than
// its stream and its device last.
class Device::FaultPool : public std::enable_shared_from_this<FaultPool> {
 public:
  explicit FaultPool(std::shared_ptr<CUctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<Fault> take() {
    std::unique_lock lock(mutex_);
    if (spare_.empty()) {
      constexpr size_t count = 1024;
      void* page =
          pages_.emplace_back(allocate_pinned(context_.get(), count * sizeof(Fault))).get();
      for (size_t i = 0; i < count; ++i) spare_.push_back(static_cast<Fault*>(page) + i);
    }
    // The longest unused goes first, since a destroyed stream's work may still be running.
    Fault* fault = spare_.front();
    spare_.pop_front();
    lock.unlock();
    *fault = {};
    return {fault, [pool = shared_from_this()](Fault* unused) {
              const std::lock_guard returning(pool->mutex_);
              pool->spare_.push_back(unused);
            }};
  }

 private:
  std::shared_ptr<CUctx_st> context_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> pages_;
  std::deque<Fault*> spare_;
};

Gpu::Gpu(uint32_t ordinal) : index(static_cast<int>(ordinal)) {
  int count = 0;
  TN_CU(DeviceGetCount, &count);
  if (index < 0 || index >= count) {
    fail(TN_NOT_FOUND, "there is no cuda:", ordinal, "; the driver finds ", count,
         count == 1 ? " GPU" : " GPUs");
  }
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

int Gpu::attribute(std::string_view attribute_name) const {
  int value = 0;
  if (driver().DeviceGetAttribute(&value, find_device_attribute(attribute_name), handle) !=
      CUDA_SUCCESS) {
    fail(TN_UNSUPPORTED, "cuda: this driver does not report '", attribute_name, "'");
  }
  return value;
}

std::shared_ptr<CUctx_st> Gpu::retain_primary_context() const {
  check(fatal_error, nullptr);
  CUcontext context = nullptr;
  TN_CU(DevicePrimaryCtxRetain, &context, handle);
  return {context, [device = handle](CUcontext) {
            if (fatal_error == CUDA_SUCCESS) driver().DevicePrimaryCtxRelease(device);
          }};
}

Device::Device(int index, std::string_view options)
    : gpu_(index),
      options_("cuda", options, {"default_stream", "portable", "tune"}),
      context_(gpu_.retain_primary_context()),
      spare_events_(std::make_unique<SpareEvents>(context())),
      faults_(std::make_shared<FaultPool>(context_)),
      memory_(gpu_.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0
                  ? pool_memory(*this, 0)
                  : plain_memory(*this, 0)),
      staging_(std::make_unique<Staging>(context())) {
  const std::string default_stream = options_.text("default_stream", "legacy");
  if (default_stream != "legacy" && default_stream != "per-thread") {
    fail(TN_INVALID_ARGUMENT, "cuda: option 'default_stream' is legacy or per-thread, not '",
         default_stream, "'");
  }
}

Device::~Device() = default;

std::shared_ptr<MemoryResource> Device::memory() const {
  const std::lock_guard lock(memory_mutex_);
  return memory_;
}

void Device::set_memory(std::shared_ptr<MemoryResource> resource) {
  const std::lock_guard lock(memory_mutex_);
  for (const int peer : peers_) resource->set_access(peer, true);
  memory_.swap(resource);
}

void Device::set_pool_access(int peer, bool enabled) {
  const std::lock_guard lock(memory_mutex_);
  memory_->set_access(peer, enabled);
  std::erase(peers_, peer);
  if (enabled) peers_.push_back(peer);
}

uint64_t free_bytes(CUcontext context) {
  const ContextScope scope(context);
  const BesideCapture beside;
  size_t free = 0;
  size_t total = 0;
  TN_CU(MemGetInfo, &free, &total);
  return free;
}

Stream& Device::side_stream() {
  std::call_once(side_stream_made_, [&] { side_stream_ = std::make_unique<Stream>(*this); });
  return *side_stream_;
}

std::shared_ptr<Fault> Device::take_fault() { return faults_->take(); }

void Device::add_stream(Stream& stream) {
  const std::lock_guard lock(streams_mutex_);
  streams_.push_back(&stream);
}

std::shared_ptr<Event> Device::mark_end(const Stream& stream) {
  auto end = std::make_shared<Event>(*this);
  if (stream.capturing()) return end;
  end->record(stream);
  // The app may just have begun a capture, which a wait for an event in it would spoil.
  if (!stream.capturing()) return end;
  return std::make_shared<Event>(*this);
}

// For when there is no memory for an event. Other threads must wait for the lock meanwhile.
static void wait_in_place(const Stream& stream) {
  const ContextScope scope(stream.context());
  const BesideCapture beside;
  if (!stream.capturing()) TN_CU(StreamSynchronize, stream.handle());
}

void Device::remove_stream(const Stream& stream) {
  const std::lock_guard lock(streams_mutex_);
  std::erase(streams_, &stream);
  clean_up(context(), [&] {
    const tn_status marked = guard(drop_failure, [&] {
      std::erase_if(ends_, [](const auto& end) { return end->reached(); });
      ends_.push_back(mark_end(stream));
    });
    if (marked != TN_OK) wait_in_place(stream);
  });
}

void Device::free_spare_blocks() {
  const std::lock_guard lock(streams_mutex_);
  for (Stream* stream : streams_) stream->free_spare_blocks();
}

void Device::drain() {
  const tn_status by_events = guard(drop_failure, [&] {
    std::unique_lock lock(streams_mutex_);
    std::vector<std::shared_ptr<Event>> ends = ends_;
    for (const Stream* stream : streams_) ends.push_back(mark_end(*stream));
    lock.unlock();
    for (const auto& end : ends) end->wait();
  });
  if (by_events == TN_OK) return;
  const std::lock_guard lock(streams_mutex_);
  for (const auto& end : ends_) end->wait();
  for (const Stream* stream : streams_) wait_in_place(*stream);
}

}  // namespace tenon::cuda
