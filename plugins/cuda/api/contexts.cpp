#include "plugins/cuda/api/contexts.h"

using namespace tenon::cuda;

tn_cuda_context::~tn_cuda_context() {
  if (green != nullptr) device->after_work([&] { driver().GreenCtxDestroy(green); });
}

namespace tenon::cuda::api {
namespace {

struct SmSplit {
  SmSplit(const Gpu& gpu, uint32_t min_sms) : groups(gpu.sm_count) {
    if (min_sms > static_cast<uint32_t>(gpu.sm_count)) {
      fail(TN_INVALID_ARGUMENT, "cuda:", gpu.index, " has ", gpu.sm_count, " SMs, not ", min_sms);
    }
    CUdevResource all{};
    TN_CU(DeviceGetDevResource, gpu.handle, &all, CU_DEV_RESOURCE_TYPE_SM);
    unsigned count = groups.size();
    TN_CU(DevSmResourceSplitByCount, groups.data(), &count, &all, &remainder, 0, min_sms);
    groups.resize(count);
  }

  std::vector<CUdevResource> groups;
  CUdevResource remainder{};
};

std::shared_ptr<tn_cuda_context> new_context(tn_device* device, CUcontext native) {
  auto context = make<tn_cuda_context>();
  if (device != nullptr) context->device.emplace(device);
  context->native = native;
  return context;
}

int context_gpu(CUcontext context) {
  const ContextScope scope(context);
  CUdevice device = 0;
  TN_CU(CtxGetDevice, &device);
  return device;
}

}  // namespace

void gpu_split(tn_runtime* /*runtime*/, uint32_t index, uint32_t min_sms,
               tn_cuda_split* out_split) {
  const SmSplit split(Gpu(index), min_sms);
  write_reply(out_split,
              {0, static_cast<uint32_t>(split.groups.size()),
               split.groups.empty() ? 0 : split.groups[0].sm.smCount, split.remainder.sm.smCount},
              "out_split");
}

void device_context(tn_device* device, tn_cuda_context** out_context) {
  *out_context = hand_out(new_context(device, device_of(device).context()));
}

void context_create(tn_device* device, const tn_cuda_share* share, tn_cuda_context** out_context) {
  const tn_cuda_share asked = read_request(share, "share");
  const Gpu& gpu = device_of(device).gpu();
  const SmSplit split(gpu, asked.min_sms);
  if (uint64_t{asked.first_group} + asked.group_count > split.groups.size()) {
    fail(TN_INVALID_ARGUMENT, "the share has ", asked.group_count, " groups from ",
         asked.first_group, " on, and cuda:", gpu.index, " has ", split.groups.size(),
         " of at least ", asked.min_sms, " SMs");
  }
  const auto first = split.groups.begin() + asked.first_group;
  std::vector<CUdevResource> chosen(first, first + asked.group_count);
  if (asked.with_remainder != 0 && split.remainder.sm.smCount != 0)
    chosen.push_back(split.remainder);
  if (chosen.empty()) fail(TN_INVALID_ARGUMENT, "the share has no SMs; set its group_count");

  const auto context = new_context(device, nullptr);
  CUdevResourceDesc description = nullptr;
  TN_CU(DevResourceGenerateDesc, &description, chosen.data(), chosen.size());
  TN_CU(GreenCtxCreate, &context->green, description, gpu.handle, CU_GREEN_CTX_DEFAULT_STREAM);
  TN_CU(CtxFromGreenCtx, &context->native, context->green);
  *out_context = hand_out(context);
}

void context_wrap(tn_device* device, void* native, tn_release_fn release, void* owner,
                  tn_cuda_context** out_context) {
  if (native == nullptr) fail(TN_INVALID_ARGUMENT, "native is NULL");
  const auto context = new_context(device, static_cast<CUcontext>(native));
  if (const int gpu = context_gpu(context->native); gpu != device_of(device).gpu().index) {
    fail(TN_INVALID_ARGUMENT, "the context is of cuda:", gpu, ", not of this device");
  }
  context->loan.begin(release, owner);
  *out_context = hand_out(context);
}

void context_describe(tn_cuda_context* context, tn_cuda_context_info* out_info) {
  const ContextScope scope(context->native);
  const Gpu gpu(context_gpu(context->native));
  CUdevResource sms{};
  TN_CU(CtxGetDevResource, context->native, &sms, CU_DEV_RESOURCE_TYPE_SM);
  const bool is_share =
      context->green != nullptr || static_cast<int>(sms.sm.smCount) < gpu.sm_count;
  tn_cuda_context_info info{0, static_cast<uint32_t>(gpu.index), context->native, sms.sm.smCount,
                            is_share ? 1 : 0};
  TN_CU(CtxGetStreamPriorityRange, &info.lowest_priority, &info.highest_priority);
  write_reply(out_info, info, "out_info");
}

void make_current(tn_device* /*device*/, tn_cuda_context* context, tn_cuda_context** out_previous) {
  thread_local std::shared_ptr<tn_cuda_context> held;
  check(fatal_error, nullptr);
  CUcontext native = nullptr;
  TN_CU(CtxGetCurrent, &native);
  const auto previous = native == nullptr                ? nullptr
                        : held && held->native == native ? held
                                                         : new_context(nullptr, native);
  auto next = context == nullptr ? nullptr : share(context);
  TN_CU(CtxSetCurrent, next ? next->native : nullptr);
  held = std::move(next);
  *out_previous = previous ? hand_out(previous) : nullptr;
}

}  // namespace tenon::cuda::api
