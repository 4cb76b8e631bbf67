#include "plugins/cuda/plan/workshop.h"

#include <algorithm>

#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/plan/build.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

// Beyond this many, kernels that no plan uses are unloaded.
constexpr size_t most_kept_functions = 4096;

Chip chip_of(const Device& device) {
  const Gpu& gpu = device.gpu();
  const std::string tuning = device.options().text("tune", "");
  const auto portable =
      static_cast<int>(device.options().integer("portable", 0, 75, gpu.capability));
  if (portable != 0 && portable != 75 && portable != 86) {
    fail(TN_INVALID_ARGUMENT, "cuda: option 'portable' is 75 or 86, not ", portable);
  }
  Chip chip = portable != 0 ? Chip::portable(portable, gpu.sm_count, tuning)
                            : Chip(gpu.capability, gpu.sm_count, tuning);
  chip.shared_bytes = std::min(
      chip.shared_bytes, gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  if (chip.tuned("blas", 1) != 0) chip.has_blas = blas_is_installed;
  return chip;
}

}  // namespace

Function::Function(const Device& device, const Kernel& kernel, const std::string& code)
    : threads_(kernel.threads), shared_bytes_(kernel.shared_bytes) {
  CUmodule module = nullptr;
  TN_CU(ModuleLoadData, &module, code.c_str());
  module_.reset(module, [context = device.context()](CUmodule loaded) {
    clean_up(context, [&] { driver().ModuleUnload(loaded); });
  });
  TN_CU(ModuleGetFunction, &function_, module, "run");
  if (kernel.shared_bytes == 0) return;
  TN_CU(FuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        kernel.shared_bytes);
  // Two kernels can share an SM only if the first leaves it with enough shared memory.
  TN_CU(FuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 100);
}

CUlaunchConfig Function::configure(CUstream stream, Grid grid, bool early,
                                   Attributes& attributes) const {
  if (grid.blocks > INT32_MAX) {
    fail(TN_UNSUPPORTED, "cuda: an op needs ", grid.blocks,
         " blocks of threads, and the limit is 2^31");
  }
  unsigned count = 0;
  if (early) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster_size > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {static_cast<unsigned>(grid.cluster_size), 1, 1};
  }
  return {static_cast<unsigned>(grid.blocks),
          1,
          1,
          threads_,
          1,
          1,
          shared_bytes_,
          stream,
          attributes.data(),
          count};
}

void Function::launch(CUstream stream, Grid grid, void* arguments, bool early) const {
  Attributes attributes{};
  const CUlaunchConfig config = configure(stream, grid, early, attributes);
  TN_CU(LaunchKernelEx, &config, function_, &arguments, nullptr);
}

int Function::clusters(int size, CUstream stream) const {
  Attributes attributes{};
  const CUlaunchConfig config = configure(stream, {size, size}, false, attributes);
  int count = 0;
  TN_CU(OccupancyMaxActiveClusters, &count, function_, &config);
  return count;
}

Workshop::Workshop(Device& device) : device_(device), chip_(chip_of(device)), stream_(device) {
  chip_.clusters = [this](int size) { return clusters(size); };
  if (device.gpu().attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return;
  const ContextScope scope(device.context());
  const BesideCapture beside;
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, device.gpu().index}};
  CUmemoryPool pool = nullptr;
  TN_CU(MemPoolCreate, &pool, &properties);
  pool_.reset(pool, [context = device.context()](CUmemoryPool old) {
    clean_up(context, [&] { driver().MemPoolDestroy(old); });
  });
}

// The driver answers only about a kernel.
int64_t Workshop::clusters(int size) {
  Kernel empty{.threads = 32, .shared_bytes = chip_.shared_bytes};
  empty.source = kernel_source(empty, "base.cuh", "", 1, "");
  const std::shared_ptr<const Function> function = load({&empty, 1})[0];
  const ContextScope scope(device_.context());
  return function->clusters(size, stream_.handle());
}

// The pool hands what is free back to the system at each wait.
std::shared_ptr<void> Workshop::allocate(int64_t bytes) {
  if (!pool_) return allocate_plain(device_, bytes);
  const ContextScope scope(device_.context());
  const BesideCapture beside;
  CUdeviceptr address = 0;
  TN_CU(MemAllocFromPoolAsync, &address, bytes, pool_.get(), stream_.handle());
  const auto release = [this](void* memory) {
    clean_up(device_.context(), [&] {
      TN_CU(MemFreeAsync, device_pointer(memory), stream_.handle());
      stream_.wait();
    });
  };
  std::shared_ptr<void> memory(reinterpret_cast<void*>(address), release);
  stream_.wait();
  return memory;
}

std::vector<std::shared_ptr<const Function>> Workshop::load(std::span<const Kernel> kernels) {
  std::unordered_map<std::string_view, std::shared_ptr<const Function>> found;
  std::vector<const Kernel*> missing;
  {
    const std::lock_guard lock(mutex_);
    for (const Kernel& kernel : kernels) {
      const auto [place, is_new] = found.try_emplace(kernel.source);
      if (!is_new) continue;
      if (const auto loaded = functions_.find(kernel.source); loaded != functions_.end()) {
        place->second = loaded->second;
      } else {
        missing.push_back(&kernel);
      }
    }
  }
  const std::vector<Compiled> codes = build_kernels(missing, chip_);
  const ContextScope scope(device_.context());
  const BesideCapture beside;
  for (size_t i = 0; i < missing.size(); ++i) {
    const auto function = found[missing[i]->source] =
        std::make_shared<Function>(device_, *missing[i], codes[i].code);
    const std::lock_guard lock(mutex_);
    if (functions_.size() % most_kept_functions == most_kept_functions - 1) {
      std::erase_if(functions_, [](const auto& entry) { return entry.second.use_count() == 1; });
    }
    functions_.emplace(missing[i]->source, function);
  }
  std::vector<std::shared_ptr<const Function>> functions;
  for (const Kernel& kernel : kernels) functions.push_back(found[kernel.source]);
  return functions;
}

Workshop::Passage Workshop::passage(int64_t bytes) {
  std::unique_lock lock(passage_mutex_);
  if (bytes > passage_bytes_) {
    passage_ = allocate_plain(device_, bytes);
    passage_bytes_ = bytes;
  }
  return {std::move(lock), static_cast<char*>(passage_.get())};
}

// A handle lasts as long as the process. A device that an app keeps in a static object ends after
// cuBLASLt's own static objects, and destroying a handle then corrupts the heap.
const Blas& Workshop::blas() const {
  static auto& mutex = *new std::mutex;
  static auto& by_gpu = *new std::map<int, Blas>;
  const std::lock_guard lock(mutex);
  const BesideCapture beside;
  return by_gpu[device_.gpu().index];
}

}  // namespace tenon::cuda
