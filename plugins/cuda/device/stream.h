// A CUDA stream, and the work that any backend's stream takes.
#pragma once

#include <tenon/plugin.h>

#include "plugins/cuda/device/device.h"

namespace tenon::cuda {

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
  CUstream handle() const { return handle_; }

  // The same address serves on the GPU.
  Fault* fault() const { return fault_.get(); }

  bool capturing() const;

  // Throws TN_OUT_OF_RANGE, once, if a kernel has filled in the fault record.
  void wait();

  void copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes);
  void fill(void* to, uint8_t byte, uint64_t bytes);

  // Keeps `owner` alive until after the stream is destroyed.
  void keep(std::shared_ptr<void> owner) { owner_ = std::move(owner); }

 private:
  struct ReturnFault {
    Device* device;
    void operator()(Fault* fault) const { device->return_fault(fault); }
  };

  Device& device_;
  CUcontext context_;
  CUstream handle_ = nullptr;
  bool owned_ = false;
  std::unique_ptr<Fault, ReturnFault> fault_;
  std::shared_ptr<void> owner_;
};

}  // namespace tenon::cuda
