// An open GPU: its primary context and what Tenon keeps in it.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/cuda/device/fault.h"
#include "plugins/cuda/driver/driver.h"
#include "plugins/sdk/host.h"

namespace tenon::cuda {

class Event;
class MemoryResource;
class SpareEvents;
class Staging;
class Stream;

// What the driver tells about a GPU without a context.
struct Gpu {
  explicit Gpu(uint32_t ordinal);

  int attribute(CUdevice_attribute which) const;
  int attribute(std::string_view attribute_name) const;
  std::string arch() const { return cat("sm_", capability); }
  std::shared_ptr<CUctx_st> retain_primary_context() const;

  int index;
  CUdevice handle = 0;
  std::string name;
  uint64_t memory_bytes = 0;
  int capability = 0;  // 90 for 9.0
  int sm_count = 0;
};

uint64_t free_bytes(CUcontext context);

class Device {
 public:
  Device(int index, std::string_view options);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Gpu& gpu() const { return gpu_; }
  CUcontext context() const { return context_.get(); }
  const sdk::DeviceOptions& options() const { return options_; }

  // Where new buffers come from: at first, a pool of the device's own.
  std::shared_ptr<MemoryResource> memory() const;
  void set_memory(std::shared_ptr<MemoryResource> resource);

  SpareEvents& spare_events() { return *spare_events_; }
  Staging& staging() { return *staging_; }

  // Lets kernels on the GPU `peer` use this device's pools, or stops them.
  void set_pool_access(int peer, bool enabled);

  // A stream that is never captured.
  Stream& side_stream();

  // Waits for the work that has been queued on any published Stream, even one that is gone.
  // Unlike cuCtxSynchronize, it leaves captures alone.
  void drain();
  void free_spare_blocks();

  // The one `State` of this device, made from it on first need and destroyed before its context.
  // It belongs to the graph compiler.
  template <class State>
  State& plan_state() {
    const std::lock_guard lock(plan_state_mutex_);
    if (!plan_state_) plan_state_ = std::make_shared<State>(*this);
    return *static_cast<State*>(plan_state_.get());
  }

 private:
  friend class Stream;
  class FaultPool;

  std::shared_ptr<Fault> take_fault();
  void add_stream(Stream& stream);
  void remove_stream(const Stream& stream);
  std::shared_ptr<Event> mark_end(const Stream& stream);

  Gpu gpu_;
  sdk::DeviceOptions options_;
  std::shared_ptr<CUctx_st> context_;
  std::unique_ptr<SpareEvents> spare_events_;

  std::mutex streams_mutex_;
  std::shared_ptr<FaultPool> faults_;
  std::vector<Stream*> streams_;
  std::vector<std::shared_ptr<Event>> ends_;  // of streams that are gone

  mutable std::mutex memory_mutex_;
  std::shared_ptr<MemoryResource> memory_;
  std::vector<int> peers_;

  std::once_flag side_stream_made_;
  std::unique_ptr<Stream> side_stream_;
  std::unique_ptr<Staging> staging_;
  std::mutex plan_state_mutex_;
  std::shared_ptr<void> plan_state_;
};

}  // namespace tenon::cuda
