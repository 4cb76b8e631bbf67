// An open GPU: its primary context and what Tenon keeps in it.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/cuda/device/fault.h"
#include "plugins/cuda/driver/driver.h"
#include "plugins/sdk/host.h"

namespace tenon::cuda {

class MemoryResource;
class Staging;

// What the driver tells about a GPU without a context.
struct Gpu {
  explicit Gpu(int ordinal);

  int attribute(CUdevice_attribute which) const;
  std::string arch() const { return cat("sm_", capability); }

  int index;
  CUdevice handle = 0;
  std::string name;
  uint64_t memory_bytes = 0;
  int capability = 0;  // 90 for 9.0
  int sm_count = 0;
};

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

  uint64_t free_bytes() const;
  Staging& staging() { return *staging_; }

  // Clear fault records, for streams.
  Fault* take_fault();
  void return_fault(Fault* fault);

  // The one `State` of this device, made from it on first need and destroyed before its context.
  // It belongs to the graph compiler.
  template <class State>
  State& plan_state() {
    const std::lock_guard lock(plan_state_mutex_);
    if (!plan_state_) plan_state_ = std::make_shared<State>(*this);
    return *static_cast<State*>(plan_state_.get());
  }

 private:
  Gpu gpu_;
  sdk::DeviceOptions options_;
  std::shared_ptr<CUctx_st> context_;

  mutable std::mutex mutex_;
  std::shared_ptr<MemoryResource> memory_;
  std::vector<std::shared_ptr<void>> fault_pages_;
  std::deque<Fault*> spare_faults_;

  std::unique_ptr<Staging> staging_;
  std::mutex plan_state_mutex_;
  std::shared_ptr<void> plan_state_;
};

// A driver attribute by its name in lower case, such as "multiprocessor_count".
struct NamedAttribute {
  const char* name;
  int code;
};
const std::vector<NamedAttribute>& device_attributes();
int named_attribute(const Gpu& gpu, std::string_view name);

}  // namespace tenon::cuda
