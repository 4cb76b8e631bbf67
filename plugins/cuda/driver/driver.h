// The CUDA driver: its functions, its errors and its current context.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>

#include "common/error.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {

// The members have the driver's names without "cu", which keeps cuda.h's macros off them.
struct Driver {
  // Starts the driver. Throws TN_UNAVAILABLE, with the cause, if it is absent, old or has no GPU.
  Driver();

  int version = 0;  // the newest CUDA that it runs: 12040 for 12.4
  PFN_cuGetErrorName_v6000 GetErrorName = nullptr;
  PFN_cuGetErrorString_v6000 GetErrorString = nullptr;
#define TN_CU_FUNCTION(name, since) PFN_cu##name##_v##since name = nullptr;
#include "plugins/cuda/driver/functions.inc"
#undef TN_CU_FUNCTION
};

inline const Driver& driver() { return opened<Driver>(); }

// Driver::version, or 0 where no driver starts.
int usable_driver_version();

// The first error after which CUDA cannot be used in this process, such as a kernel's fault.
inline std::atomic<CUresult> fatal_error = CUDA_SUCCESS;

[[noreturn, gnu::cold]] void throw_driver_error(CUresult result, const char* call);

inline void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) throw_driver_error(result, call);
}

// TN_CU(MemAlloc, &address, bytes) calls cuMemAlloc, and throws an Error if it fails.
#define TN_CU(name, ...) ::tenon::cuda::check(::tenon::cuda::driver().name(__VA_ARGS__), "cu" #name)

inline CUdeviceptr device_pointer(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

// Makes a context current, and then leaves the thread's as it was.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) {
    check(fatal_error.load(std::memory_order_relaxed), nullptr);
    CUcontext current = nullptr;
    TN_CU(CtxGetCurrent, &current);
    pushed_ = current != context;
    if (pushed_) TN_CU(CtxPushCurrent, context);
  }
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (pushed_) driver().CtxPopCurrent(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_;
};

// Lets this thread allocate, load and wait while a stream is being captured, by anyone. The driver
// would otherwise refuse, and spoil the capture.
class BesideCapture {
 public:
  BesideCapture() { driver().ThreadExchangeStreamCaptureMode(&mode_); }
  ~BesideCapture() { driver().ThreadExchangeStreamCaptureMode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// For guard(), where nobody is to hear of a failure.
inline tn_status drop_failure(tn_status status, const char* /*message*/) { return status; }

// For destructors: runs `body` in the context, beside any capture, and drops any failure. It does
// nothing once the context is ruined, the driver has shut down or the process has forked.
template <class Body>
void clean_up(CUcontext context, Body&& body) noexcept {
  guard(drop_failure, [&] {
    const ContextScope scope(context);
    const BesideCapture beside;
    body();
  });
}

}  // namespace tenon::cuda
