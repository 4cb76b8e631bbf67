#include "plugins/cuda/plan/build.h"

#include <atomic>
#include <future>

#include "plugins/sdk/host.h"

namespace tenon::cuda {
namespace {

Compiled build_kernel(const Kernel& kernel, const Chip& chip) {
  Compiled compiled = compile({.name = "kernel.cu",
                               .source = kernel.source,
                               .headers = kernel_headers(),
                               .options = {"-std=c++20", "-minimal", "-default-device",
                                           "--ptxas-options=-v", "-diag-suppress=177,550"},
                               .arch = chip.arch(),
                               .target = chip.as_ptx ? Target::ptx : Target::cubin});
  sdk::host().log(TN_LOG_DEBUG, (kernel.source + compiled.log).c_str());
  return compiled;
}

}  // namespace

std::vector<Compiled> build_kernels(std::span<const Kernel* const> kernels, const Chip& chip) {
  std::vector<Compiled> codes(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < kernels.size(); i = next++)
      codes[i] = build_kernel(*kernels[i], chip);
  };
  // Where no thread can start, a helper runs on this one when its result is asked for.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 <
         std::min<size_t>(kernels.size(), std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return codes;
}

}  // namespace tenon::cuda
