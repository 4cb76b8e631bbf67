// A CUDA stream, and the work that any backend's stream takes.
#pragma once

#include <tenon/plugin.h>

#include <thread>

#include "plugins/cuda/device/device.h"
#include "plugins/cuda/device/spare_blocks.h"

namespace tenon::cuda {

// What the work in a CUDA graph uses, which must last as long as the graph does.
class Captured {
 public:
  void keep(std::shared_ptr<const void> object);
  void add_fault(const std::shared_ptr<Fault>& fault);
  std::vector<std::shared_ptr<Fault>> faults() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const void>> objects_;
  std::vector<std::shared_ptr<Fault>> faults_;
};

// Lets go of what belonged to other libraries' graphs that are gone. The driver tells of that on a
// thread that may make no CUDA call, and a thread of Tenon's own could run the app's release
// callbacks while it exits. So this is called on the app's threads, where no lock is held.
void release_ended_captures();

class Stream {
 public:
  // A new stream in the primary context, which does not wait for the legacy default stream.
  explicit Stream(Device& device) : Stream(device, device.context(), CU_STREAM_NON_BLOCKING, 0) {}
  Stream(Device& device, CUcontext context, unsigned flags, int priority);

  // Borrows `handle`.
  Stream(Device& device, CUcontext context, CUstream handle);

  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Device& device() const { return device_; }
  CUcontext context() const { return context_; }

  // Other threads cannot name a thread's default stream, but the legacy one takes turns with it.
  CUstream handle() const {
    const bool elsewhere =
        handle_ == CU_STREAM_PER_THREAD && std::this_thread::get_id() != creator_;
    return elsewhere ? CU_STREAM_LEGACY : handle_;
  }

  // The driver refuses to tell these during a capture, so then they are the last that it told.
  struct Traits {
    unsigned flags = CU_STREAM_NON_BLOCKING;
    int priority = 0;
  };
  Traits traits();

  // Only a published stream of Tenon's own has them, since they must be freed before it ends.
  SpareBlocks* spare_blocks() { return owned_ && published_ ? &spare_blocks_ : nullptr; }
  void free_spare_blocks();

  // The same address serves on the GPU.
  Fault* fault() const { return fault_.get(); }

  // Has the next wait() report these too: those of a graph that was captured on other streams.
  void watch(const std::vector<std::shared_ptr<Fault>>& faults);

  // Throws TN_OUT_OF_RANGE, once, if a kernel has filled in a fault record.
  void wait();

  void copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes);
  void fill(void* to, uint8_t byte, uint64_t bytes);

  // Keeps `owner` alive until after the stream is destroyed.
  void keep(std::shared_ptr<void> owner) { owner_ = std::move(owner); }

  // Marks a stream that takes the app's work, which Device::drain() must wait for.
  void publish();

  // Marks a stream that the app may capture. Only then does capturing() ask the driver.
  void expose() { exposed_ = true; }
  bool exposed() const { return exposed_.load(std::memory_order_relaxed); }
  bool capturing() const noexcept { return exposed() && ask_capturing(); }

  // What belongs to the capture that the stream is in. A builder supplies its own; for anyone
  // else's capture, the driver tells when the graph is gone.
  std::shared_ptr<Captured> captured();
  void capture_into(const std::shared_ptr<Captured>& captured);

 private:
  bool ask_capturing() const noexcept;
  cuuint64_t capture_id(CUgraph* out_graph) const;

  Device& device_;
  CUcontext context_;
  CUstream handle_ = nullptr;
  std::thread::id creator_ = std::this_thread::get_id();
  bool owned_ = false;
  bool published_ = false;
  std::atomic<bool> exposed_ = false;
  std::shared_ptr<Fault> fault_;
  std::shared_ptr<void> owner_;

  SpareBlocks spare_blocks_;

  std::mutex mutex_;
  Traits traits_;
  std::vector<std::shared_ptr<Fault>> watched_;
  std::weak_ptr<Captured> captured_;
  cuuint64_t captured_id_ = 0;
};

}  // namespace tenon::cuda
