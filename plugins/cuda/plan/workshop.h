// What a device's plans and constants share: its loaded kernels, cuBLASLt and a stream.
#pragma once

#include <array>
#include <mutex>
#include <unordered_map>

#include "plugins/cuda/device/device.h"
#include "plugins/cuda/device/stream.h"
#include "plugins/cuda/kernels/arguments.h"
#include "plugins/cuda/plan/blas.h"

namespace tenon::cuda {

// A loaded kernel. It is unloaded with its last user.
class Function {
 public:
  Function(const Device& device, const Kernel& kernel, const std::string& code);

  // `arguments` has the words of kernels/base.cuh's Arguments. With `early`, the kernel may start
  // before the one in front of it ends.
  void launch(CUstream stream, Grid grid, void* arguments, bool early) const;

  // How many clusters of `size` of its blocks can run at once.
  int clusters(int size, CUstream stream) const;

 private:
  using Attributes = std::array<CUlaunchAttribute, 2>;
  CUlaunchConfig configure(CUstream stream, Grid grid, bool early, Attributes& attributes) const;

  std::shared_ptr<CUmod_st> module_;
  CUfunction function_ = nullptr;
  unsigned threads_;
  unsigned shared_bytes_;
};

class Workshop {
 public:
  explicit Workshop(Device& device);
  static Workshop& of(Device& device) { return device.plan_state<Workshop>(); }

  const Chip& chip() const { return chip_; }

  // Compiles and loads those that are not loaded yet.
  std::vector<std::shared_ptr<const Function>> load(std::span<const Kernel> kernels);

  const Blas& blas() const;

  // For work that its caller waits for.
  Stream& stream() { return stream_; }

  // Memory for a constant. It comes from a pool, since plain allocations are rounded up to 2 MB.
  std::shared_ptr<void> allocate(int64_t bytes);

  // Device memory for that work, which is the caller's alone while it holds this.
  struct Passage {
    std::unique_lock<std::mutex> lock;
    char* memory;
  };
  Passage passage(int64_t bytes);

 private:
  int64_t clusters(int size);

  Device& device_;
  Chip chip_;
  Stream stream_;
  std::shared_ptr<CUmemPoolHandle_st> pool_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Function>> functions_;  // by source

  std::mutex passage_mutex_;
  std::shared_ptr<void> passage_;
  int64_t passage_bytes_ = 0;
};

}  // namespace tenon::cuda
