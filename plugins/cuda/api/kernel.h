#pragma once

#include "plugins/cuda/api/code.h"

struct tn_cuda_kernel : tenon::cuda::api::Handle {
  explicit tn_cuda_kernel(tn_device* owner) : device(owner) {}
  ~tn_cuda_kernel();

  int attribute(CUfunction_attribute which) const;
  void set_attribute(CUfunction_attribute which, int value);

  // What cuLaunchKernelEx takes for a stream of that context.
  CUfunction in(CUcontext context) const {
    return context == device->context() || portable == nullptr
               ? function
               : reinterpret_cast<CUfunction>(portable);
  }

  tenon::cuda::api::DeviceRef device;
  std::shared_ptr<tn_cuda_code> code;
  tenon::cuda::api::Loan loan;
  std::string name;
  CUkernel portable = nullptr;    // for any context; none if the kernel is borrowed
  CUfunction function = nullptr;  // for the primary one
  std::vector<uint32_t> argument_offsets;
  std::vector<uint32_t> argument_bytes;
  std::atomic<uint32_t> shared_limit = 0;  // dynamic shared memory that is known to be allowed
};

namespace tenon::cuda::api {

// A launch in the driver's terms. Making one lifts the kernel's own limits where it needs that.
class LaunchConfig {
 public:
  LaunchConfig(tn_cuda_kernel& kernel, const tn_cuda_launch& launch, CUstream stream);
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  const CUlaunchConfig* get() const { return &config_; }
  uint64_t threads() const {
    return uint64_t{config_.blockDimX} * config_.blockDimY * config_.blockDimZ;
  }

  // On failure, the message says which of the GPU's limits the launch is over.
  void launch(CUfunction function, void** arguments) const;

 private:
  CUlaunchAttributeValue& add_attribute(CUlaunchAttributeID id);
  void allow_shared_memory();
  void explain_refusal() const;

  tn_cuda_kernel& kernel_;
  CUlaunchConfig config_;
  CUlaunchAttribute attributes_[3];
};

}  // namespace tenon::cuda::api
