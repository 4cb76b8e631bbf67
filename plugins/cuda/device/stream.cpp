#include "plugins/cuda/device/stream.h"

#include "plugins/cuda/device/staging.h"

namespace tenon::cuda {

Stream::Stream(Device& device, CUcontext context, CUstream handle)
    : device_(device), context_(context), handle_(handle), fault_(device.take_fault(), {&device}) {}

Stream::Stream(Device& device, CUcontext context, unsigned flags, int priority)
    : Stream(device, context, nullptr) {
  const ContextScope scope(context_);
  TN_CU(StreamCreateWithPriority, &handle_, flags, priority);
  owned_ = true;
}

Stream::~Stream() {
  if (owned_) clean_up(context_, [&] { driver().StreamDestroy(handle_); });
}

bool Stream::capturing() const {
  const ContextScope scope(context_);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  TN_CU(StreamIsCapturing, handle_, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Stream::wait() {
  const ContextScope scope(context_);
  TN_CU(StreamSynchronize, handle_);
  const std::atomic_ref kind(fault_->kind);
  if (kind.load(std::memory_order_relaxed) == no_fault) return;
  const unsigned taken = kind.exchange(no_fault);
  if (taken == no_fault) return;
  fail(TN_OUT_OF_RANGE, "cuda: a ", taken == write_fault ? "write" : "read", " at index ",
       fault_->index, " is out of range for an axis of ", fault_->limit);
}

void Stream::copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes) {
  const ContextScope scope(context_);
  if (kind == TN_COPY_ON_DEVICE) {
    // Either end may be pinned memory or another GPU's, which the driver tells from the address.
    TN_CU(MemcpyAsync, device_pointer(to), device_pointer(from), bytes, handle_);
  } else if (Staging::helps(kind == TN_COPY_TO_HOST ? to : from, bytes) && !capturing()) {
    device_.staging().copy(kind, to, from, bytes, *this);
  } else if (kind == TN_COPY_TO_HOST) {
    TN_CU(MemcpyDtoHAsync, to, device_pointer(from), bytes, handle_);
  } else {
    TN_CU(MemcpyHtoDAsync, device_pointer(to), from, bytes, handle_);
  }
}

void Stream::fill(void* to, uint8_t byte, uint64_t bytes) {
  const ContextScope scope(context_);
  TN_CU(MemsetD8Async, device_pointer(to), byte, bytes, handle_);
}

}  // namespace tenon::cuda
