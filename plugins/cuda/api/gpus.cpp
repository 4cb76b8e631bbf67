// Facts about GPUs, and what an open device does as a whole.
#include <cstdio>

#include "plugins/cuda/api/handle.h"
#include "plugins/cuda/driver/attributes.h"
#include "plugins/cuda/driver/nvml.h"

namespace tenon::cuda::api {
namespace {

std::string gpu_uuid(const Gpu& gpu) {
  CUuuid uuid{};
  TN_CU(DeviceGetUuid, &uuid, gpu.handle);
  std::string text;
  for (const char byte : uuid.bytes) {
    text += {"0123456789abcdef"[byte >> 4 & 15], "0123456789abcdef"[byte & 15]};
  }
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  return text;
}

bool can_access(const Gpu& gpu, const Gpu& peer) {
  int can = 1;
  if (gpu.index != peer.index) TN_CU(DeviceCanAccessPeer, &can, gpu.handle, peer.handle);
  return can != 0;
}

}  // namespace

void gpu_count(tn_runtime* /*runtime*/, uint32_t* out_count) {
  int count = 0;
  TN_CU(DeviceGetCount, &count);
  *out_count = count;
}

void gpu_current(tn_runtime* /*runtime*/, uint32_t* out_index) {
  CUcontext context = nullptr;
  TN_CU(CtxGetCurrent, &context);
  CUdevice device = 0;
  if (context != nullptr) TN_CU(CtxGetDevice, &device);
  *out_index = device;
}

void gpu_describe(tn_runtime* /*runtime*/, uint32_t index, tn_cuda_gpu_info* out_info) {
  const Gpu gpu(index);
  tn_cuda_gpu_info info{sizeof info,          index,
                        gpu.capability / 10U, gpu.capability % 10U,
                        gpu.memory_bytes,     static_cast<uint32_t>(driver().version)};
  unsigned flags = 0;
  TN_CU(DevicePrimaryCtxGetState, gpu.handle, &flags, &info.has_context);
  TN_CU(DeviceGetPCIBusId, info.pci_bus_id, sizeof info.pci_bus_id, gpu.handle);
  gpu.name.copy(info.name, sizeof info.name - 1);
  gpu_uuid(gpu).copy(info.uuid, sizeof info.uuid - 1);
  gpu.arch().copy(info.arch, sizeof info.arch - 1);
  write_reply(out_info, info, "out_info");
}

void gpu_attribute(tn_runtime* /*runtime*/, uint32_t index, const char* name, int64_t* out_value) {
  *out_value = Gpu(index).attribute(name);
}

void gpu_attribute_name(tn_runtime* /*runtime*/, uint32_t position, const char** out_name) {
  *out_name = device_attribute_name(position);
}

void gpu_free_memory(tn_runtime* /*runtime*/, uint32_t index, uint64_t* out_bytes) {
  const Gpu gpu(index);
  int64_t bytes = -1;
  guard(drop_failure, [&] { bytes = read_gpu_status(gpu_uuid(gpu)).free_bytes; });
  *out_bytes = bytes >= 0 ? bytes : free_bytes(gpu.retain_primary_context().get());
}

void gpu_monitor(tn_runtime* /*runtime*/, uint32_t index, tn_cuda_gpu_status* out_status) {
  write_reply(out_status, read_gpu_status(gpu_uuid(Gpu(index))), "out_status");
}

void gpu_can_access(tn_runtime* /*runtime*/, uint32_t index, uint32_t peer, int32_t* out_can) {
  *out_can = can_access(Gpu(index), Gpu(peer)) ? 1 : 0;
}

void device_index(tn_device* device, uint32_t* out_index) {
  *out_index = device_of(device).gpu().index;
}

void device_wait(tn_device* device) {
  const ContextScope scope(device_of(device).context());
  TN_CU(CtxSynchronize);
  check_host(sdk::host().device_wait(device));
}

void device_set_peer_access(tn_device* device, tn_device* peer, int32_t enabled) {
  const Device& user = device_of(device);
  Device& owner = device_of(peer);
  if (user.gpu().index == owner.gpu().index) return;
  if (!can_access(user.gpu(), owner.gpu())) {
    fail(TN_UNSUPPORTED, "cuda:", user.gpu().index,
         " has no direct path to cuda:", owner.gpu().index, "; tn_buffer_copy() works without one");
  }
  const ContextScope scope(user.context());
  const CUresult result = enabled != 0 ? driver().CtxEnablePeerAccess(owner.context(), 0)
                                       : driver().CtxDisablePeerAccess(owner.context());
  if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED &&
      result != CUDA_ERROR_PEER_ACCESS_NOT_ENABLED) {
    check(result, "setting peer access");
  }
  owner.set_pool_access(user.gpu().index, enabled != 0);
}

}  // namespace tenon::cuda::api
