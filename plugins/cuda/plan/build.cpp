#include "plugins/cuda/plan/build.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <numeric>

#include "plugins/sdk/host.h"

namespace tenon::cuda {
namespace {

// Only the headers that a kernel includes are part of its key in the cache.
void add_included(std::string_view text, std::vector<Header>& found) {
  constexpr std::string_view directive = "#include \"";
  for (size_t at = text.find(directive); at != std::string_view::npos;
       at = text.find(directive, at)) {
    at += directive.size();
    const auto is_it = [name = text.substr(at, text.find('"', at) - at)](const Header& header) {
      return header.name == name;
    };
    const auto header = std::ranges::find_if(kernel_headers(), is_it);
    if (header == kernel_headers().end() || std::ranges::any_of(found, is_it)) continue;
    found.push_back(*header);
    add_included(header->text, found);
  }
}

Compiled build_kernel(const Kernel& kernel, const Chip& chip) {
  std::vector<Header> headers;
  add_included(kernel.source, headers);
  Compiled compiled = compile({.name = "kernel.cu",
                               .source = kernel.source,
                               .headers = headers,
                               .options = {"-std=c++20", "-minimal", "-default-device",
                                           "--ptxas-options=-v", "-diag-suppress=177,550"},
                               .arch = chip.arch(),
                               .target = chip.as_ptx ? Target::ptx : Target::cubin});
  sdk::host().log(TN_LOG_DEBUG, (kernel.source + compiled.log).c_str());
  return compiled;
}

// One of the process's cores. Plans that are made at once take turns, since with more compilers
// than cores the longest kernels would end later.
class Core {
 public:
  // Waits for a free one, unless it need not.
  explicit Core(const std::function<bool()>& need_not_wait) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock,
                [&] { return taken_ < std::thread::hardware_concurrency() || need_not_wait(); });
    ++taken_;
  }
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() {
    const std::lock_guard lock(mutex_);
    --taken_;
    freed_.notify_all();
  }

 private:
  static inline std::mutex mutex_;
  static inline auto& freed_ = *new std::condition_variable;  // threads may wait on it at exit
  static inline unsigned taken_ = 0;
};

}  // namespace

std::vector<Compiled> build_kernels(std::span<const Kernel* const> kernels, const Chip& chip) {
  std::vector<Compiled> codes(kernels.size());
  // NVRTC parses one kernel at a time, so those that take longest go first. They are the widest
  // products, which have the most shared memory and source.
  std::vector<size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) {
    return (kernels[i]->shared_bytes + 1) * kernels[i]->source.size();
  });
  std::atomic<size_t> next = 0;
  const auto work = [&](bool is_caller) {
    const Core core([&] { return is_caller || next >= kernels.size(); });
    for (size_t i = next++; i < kernels.size(); i = next++)
      codes[order[i]] = build_kernel(*kernels[order[i]], chip);
  };
  // Where no thread can start, a helper runs on this one when its result is asked for.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 <
         std::min<size_t>(kernels.size(), std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(work, false));
  }
  work(true);
  for (std::future<void>& helper : helpers) helper.get();
  return codes;
}

}  // namespace tenon::cuda
