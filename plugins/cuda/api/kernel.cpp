#include "plugins/cuda/api/kernel.h"

#include <algorithm>
#include <climits>

#include "plugins/cuda/driver/attributes.h"

using namespace tenon::cuda;

tn_cuda_kernel::~tn_cuda_kernel() {
  if (function != nullptr) device.after_work([] {});
}

int tn_cuda_kernel::attribute(CUfunction_attribute which) const {
  const ContextScope scope(device->context());
  int value = 0;
  TN_CU(FuncGetAttribute, &value, which, function);
  return value;
}

void tn_cuda_kernel::set_attribute(CUfunction_attribute which, int value) {
  const ContextScope scope(device->context());
  if (portable != nullptr) TN_CU(KernelSetAttribute, which, value, portable, device->gpu().handle);
  TN_CU(FuncSetAttribute, function, which, value);
  shared_limit = 0;
}

namespace tenon::cuda::api {
namespace {

void read_parameters(tn_cuda_kernel& kernel) {
  kernel.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);  // fails on a bad handle, unlike the loop
  size_t offset = 0;
  size_t bytes = 0;
  for (size_t index = 0;; ++index) {
    const CUresult result = driver().FuncGetParamInfo(kernel.function, index, &offset, &bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) return;  // past the last
    check(result, "cuFuncGetParamInfo");
    kernel.argument_offsets.push_back(offset);
    kernel.argument_bytes.push_back(bytes);
  }
}

}  // namespace

LaunchConfig::LaunchConfig(tn_cuda_kernel& kernel, const tn_cuda_launch& launch, CUstream stream)
    : kernel_(kernel),
      config_{launch.grid[0],
              std::max(launch.grid[1], 1U),
              std::max(launch.grid[2], 1U),
              launch.block[0],
              std::max(launch.block[1], 1U),
              std::max(launch.block[2], 1U),
              launch.shared_bytes,
              stream,
              attributes_,
              0} {
  check_flags(launch.flags, TN_CUDA_LAUNCH_COOPERATIVE | TN_CUDA_LAUNCH_DEPENDENT);
  if (launch.shared_bytes > kernel.shared_limit.load(std::memory_order_relaxed))
    allow_shared_memory();
  if ((launch.flags & TN_CUDA_LAUNCH_COOPERATIVE) != 0)
    add_attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  const bool clustered = (launch.cluster[0] | launch.cluster[1] | launch.cluster[2]) != 0;
  if ((clustered || (launch.flags & TN_CUDA_LAUNCH_DEPENDENT) != 0) &&
      kernel.device->gpu().capability < 90) {
    fail(TN_UNSUPPORTED, "clusters and dependent launches need sm_90, and this GPU is ",
         kernel.device->gpu().arch());
  }
  if ((launch.flags & TN_CUDA_LAUNCH_DEPENDENT) != 0) {
    add_attribute(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  if (!clustered) return;
  auto& cluster = add_attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
  cluster = {std::max(launch.cluster[0], 1U), std::max(launch.cluster[1], 1U),
             std::max(launch.cluster[2], 1U)};
  if (config_.gridDimX % cluster.x != 0 || config_.gridDimY % cluster.y != 0 ||
      config_.gridDimZ % cluster.z != 0) {
    fail(TN_INVALID_ARGUMENT, "the grid counts blocks, and must be whole clusters of ", cluster.x,
         "x", cluster.y, "x", cluster.z);
  }
}

CUlaunchAttributeValue& LaunchConfig::add_attribute(CUlaunchAttributeID id) {
  return (attributes_[config_.numAttrs++] = {id}).value;
}

void LaunchConfig::allow_shared_memory() {
  int limit = kernel_.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (config_.sharedMemBytes > static_cast<unsigned>(limit)) {
    limit = kernel_.device->gpu().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
            kernel_.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (config_.sharedMemBytes > static_cast<unsigned>(limit)) {
      fail(TN_INVALID_ARGUMENT, kernel_.name, " can have ", limit,
           " bytes of dynamic shared memory on this GPU, not ", config_.sharedMemBytes);
    }
    kernel_.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit);
  }
  kernel_.shared_limit = limit;
}

void LaunchConfig::launch(CUfunction function, void** arguments) const {
  const CUresult result = driver().LaunchKernelEx(&config_, function, arguments, nullptr);
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    explain_refusal();
  check(result, "cuLaunchKernelEx");
}

void LaunchConfig::explain_refusal() const {
  const auto limit = [&](const char* what, uint64_t asked, int most) {
    if (asked == 0 || asked > static_cast<uint64_t>(most)) {
      fail(TN_INVALID_ARGUMENT, kernel_.name, " takes from 1 to ", most, " ", what, ", not ",
           asked);
    }
  };
  const Gpu& gpu = kernel_.device->gpu();
  limit("threads in a block", threads(),
        kernel_.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  limit("threads on a block's z", config_.blockDimZ,
        gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z));
  limit("blocks on the grid's x", config_.gridDimX,
        gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
  limit("blocks on the grid's y", config_.gridDimY,
        gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
  limit("blocks on the grid's z", config_.gridDimZ,
        gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z));
}

void kernel_create(tn_device* device, tn_cuda_code* code, const char* name,
                   tn_cuda_kernel** out_kernel) {
  const auto kernel = make<tn_cuda_kernel>(device);
  kernel->code = share(code);
  kernel->name = name;
  const auto lowered = code->lowered_names.find(name);
  const ContextScope scope(kernel->device->context());
  const BesideCapture beside;
  const CUresult result = driver().LibraryGetKernel(
      &kernel->portable, code->library(),
      lowered == code->lowered_names.end() ? name : lowered->second.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) {
    fail(TN_NOT_FOUND, code->name, " has no kernel '", name,
         "'; declare it extern \"C\", or give it as a name expression when compiling");
  }
  check(result, "cuLibraryGetKernel");
  TN_CU(KernelGetFunction, &kernel->function, kernel->portable);
  read_parameters(*kernel);
  *out_kernel = hand_out(kernel);
}

void kernel_wrap(tn_device* device, void* native, tn_release_fn release, void* owner,
                 tn_cuda_kernel** out_kernel) {
  if (native == nullptr) fail(TN_INVALID_ARGUMENT, "native is NULL");
  const auto kernel = make<tn_cuda_kernel>(device);
  kernel->name = "the kernel";
  kernel->function = static_cast<CUfunction>(native);
  const ContextScope scope(kernel->device->context());
  read_parameters(*kernel);
  kernel->loan.begin(release, owner);
  *out_kernel = hand_out(kernel);
}

void kernel_describe(tn_cuda_kernel* kernel, tn_cuda_kernel_info* out_info) {
  write_reply(out_info,
              {0, static_cast<uint32_t>(kernel->argument_bytes.size()),
               kernel->argument_offsets.data(), kernel->argument_bytes.data(), kernel->function},
              "out_info");
}

void kernel_attribute(tn_cuda_kernel* kernel, const char* name, int64_t* out_value) {
  *out_value = kernel->attribute(find_kernel_attribute(name));
}

void kernel_set_attribute(tn_cuda_kernel* kernel, const char* name, int64_t value) {
  if (value < INT_MIN || value > INT_MAX) fail(TN_INVALID_ARGUMENT, name, " cannot be ", value);
  kernel->set_attribute(find_kernel_attribute(name), static_cast<int>(value));
}

void kernel_occupancy(tn_cuda_kernel* kernel, const tn_cuda_launch* launch,
                      tn_cuda_occupancy* out_occupancy) {
  const tn_cuda_launch asked = read_request(launch, "launch");
  const ContextScope scope(kernel->device->context());
  const LaunchConfig config(*kernel, asked, nullptr);
  const int threads = static_cast<int>(std::min<uint64_t>(config.threads(), INT_MAX));
  int block = 0, grid = 0, blocks = 0, largest = 0, clusters = 0;
  TN_CU(OccupancyMaxPotentialBlockSize, &grid, &block, kernel->function, nullptr,
        asked.shared_bytes, 0);
  if (threads != 0) {
    TN_CU(OccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel->function, threads,
          asked.shared_bytes);
  }
  if (blocks != 0 && asked.grid[0] != 0 && kernel->device->gpu().capability >= 90) {
    TN_CU(OccupancyMaxPotentialClusterSize, &largest, kernel->function, config.get());
    if (asked.cluster[0] != 0)
      TN_CU(OccupancyMaxActiveClusters, &clusters, kernel->function, config.get());
  }
  const auto count = [](int value) { return static_cast<uint32_t>(value); };
  write_reply(out_occupancy,
              {0, count(block), count(grid), count(blocks), count(largest), count(clusters)},
              "out_occupancy");
}

void kernel_shared_room(tn_cuda_kernel* kernel, uint32_t blocks_per_sm, uint32_t block_threads,
                        uint64_t* out_bytes) {
  const ContextScope scope(kernel->device->context());
  size_t bytes = 0;
  TN_CU(OccupancyAvailableDynamicSMemPerBlock, &bytes, kernel->function, blocks_per_sm,
        block_threads);
  *out_bytes = bytes;
}

}  // namespace tenon::cuda::api
