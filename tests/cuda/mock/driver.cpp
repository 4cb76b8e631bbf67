#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

#include "tests/cuda/mock/mock.h"

Mock mock;

namespace {

thread_local CUcontext contexts[16];
thread_local int depth = 0;

CUresult succeed() { return CUDA_SUCCESS; }

template <class T, class Value>
CUresult answer(T* out, Value value) {
  *out = (T)value;
  return CUDA_SUCCESS;
}

// As with the real driver, what a ruined context leaves behind is no leak of the process's.
std::array<std::atomic<void*>, 256> blocks;

void replace_block(void* from, void* to) {
  for (std::atomic<void*>& block : blocks) {
    if (void* expected = from; block.compare_exchange_strong(expected, to)) return;
  }
}

CUresult allocate(CUdeviceptr* out, size_t bytes) {
  if (bytes > mock.capacity - mock.allocated) return CUDA_ERROR_OUT_OF_MEMORY;
  void* address = memalign(256, bytes);
  replace_block(nullptr, address);
  mock.allocated += malloc_usable_size(address);
  return answer(out, address);
}

CUresult deallocate(void* address) {
  replace_block(address, nullptr);
  mock.allocated -= malloc_usable_size(address);
  std::free(address);
  return CUDA_SUCCESS;
}

CUresult copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return CUDA_SUCCESS;
}

CUresult create_object(void** out) {
  static std::atomic<uintptr_t> next = 0x100;
  ++mock.objects;
  return answer(out, next++);
}

CUresult destroy_object() {
  --mock.objects;
  return CUDA_SUCCESS;
}

CUresult attribute(int* out, CUdevice_attribute which) {
  return answer(out, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR            ? mock.major
                     : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR          ? 6
                     : which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 99 << 10
                                                                                      : 1);
}

// One stream at a time is captured.
std::atomic<CUstream> captured_stream = nullptr;

CUresult capture_status(CUstream stream, CUstreamCaptureStatus* out) {
  return answer(out, stream == captured_stream);
}

template <class Function>
void* address_of(Function function) {
  return reinterpret_cast<void*>(+function);
}

// A function here may leave out trailing parameters, and one that is not here just succeeds.
const std::map<std::string_view, void*> functions{
    {"cuDeviceGetCount", address_of([](int* out) { return answer(out, 2); })},
    {"cuDeviceGet", address_of([](int* out, int index) { return answer(out, index); })},
    {"cuDeviceGetName", address_of([](char* out) { return copy(out, "Mock GPU", 9); })},
    {"cuDeviceGetUuid", address_of([](char* out, int gpu) { return answer(out, 0xa0 + gpu); })},
    {"cuDeviceTotalMem", address_of([](size_t* out) { return answer(out, mock.capacity); })},
    {"cuDeviceGetAttribute", address_of(attribute)},
    {"cuDeviceCanAccessPeer", address_of([](int* out, int gpu) { return answer(out, gpu == 0); })},
    {"cuCtxEnablePeerAccess", address_of([] { return answer(&mock.peer_access, true); })},
    {"cuCtxDisablePeerAccess", address_of([] { return answer(&mock.peer_access, false); })},
    {"cuMemPoolSetAccess", address_of([](void*, CUmemAccessDesc* access) {
       return answer(&mock.pool_access, access->flags);
     })},
    {"cuDevicePrimaryCtxRetain", address_of([](CUcontext* out, int gpu) {
       ++mock.open_contexts;
       return answer(out, 0x10UL + gpu);
     })},
    {"cuDevicePrimaryCtxRelease",
     address_of([] { return answer(&mock.open_contexts, mock.open_contexts - 1); })},
    {"cuCtxGetCurrent", address_of([](CUcontext* out) { return answer(out, contexts[depth]); })},
    {"cuCtxSetCurrent", address_of([](CUcontext next) { return answer(&contexts[depth], next); })},
    {"cuCtxPushCurrent",
     address_of([](CUcontext next) { return answer(&contexts[++depth], next); })},
    {"cuCtxPopCurrent", address_of([](CUcontext* out) { return answer(out, contexts[depth--]); })},
    {"cuCtxGetDevice",
     address_of([](int* out) { return answer(out, (uintptr_t)contexts[depth] - 0x10); })},
    {"cuStreamCreateWithPriority", address_of(create_object)},
    {"cuStreamDestroy", address_of(destroy_object)},
    {"cuStreamSynchronize", address_of([] { return mock.wait_result; })},
    {"cuEventCreate", address_of(create_object)},
    {"cuEventDestroy", address_of(destroy_object)},
    {"cuMemPoolCreate", address_of(create_object)},
    {"cuMemPoolDestroy", address_of(destroy_object)},
    {"cuModuleLoadData", address_of(create_object)},
    {"cuModuleUnload", address_of(destroy_object)},
    {"cuLibraryLoadData", address_of(create_object)},
    {"cuLibraryUnload", address_of(destroy_object)},
    {"cuFuncGetParamInfo", address_of([](void*, size_t index, size_t*, size_t* bytes) {
       return index < mock.parameters ? answer(bytes, 8) : CUDA_ERROR_INVALID_VALUE;
     })},
    {"cuArray3DCreate", address_of(create_object)},
    {"cuArrayDestroy", address_of(destroy_object)},
    {"cuTexObjectCreate", address_of(create_object)},
    {"cuTexObjectDestroy", address_of(destroy_object)},
    {"cuStreamBeginCapture", address_of([](CUstream stream) {
       captured_stream = stream;
       return CUDA_SUCCESS;
     })},
    {"cuStreamIsCapturing", address_of(capture_status)},
    {"cuStreamGetCaptureInfo", address_of(capture_status)},
    {"cuStreamEndCapture", address_of([](CUstream, void** out) {
       captured_stream = nullptr;
       return create_object(out);
     })},
    {"cuGraphDestroy", address_of(destroy_object)},
    {"cuGraphInstantiateWithFlags", address_of(create_object)},
    {"cuGraphExecDestroy", address_of(destroy_object)},
    {"cuMemGetInfo",
     address_of([](size_t* out) { return answer(out, mock.capacity - mock.allocated); })},
    {"cuMemAlloc", address_of(allocate)},
    {"cuMemAllocFromPoolAsync", address_of(allocate)},
    {"cuMemHostAlloc", address_of(allocate)},
    {"cuMemFree", address_of(deallocate)},
    {"cuMemFreeAsync", address_of(deallocate)},
    {"cuMemFreeHost", address_of(deallocate)},
    {"cuMemcpyAsync", address_of(copy)},
    {"cuMemcpyHtoDAsync", address_of(copy)},
    {"cuMemcpyDtoHAsync", address_of(copy)},
};

// A function's parameters are all words, and none here reads more than four.
using Entry = CUresult (*)(void*, void*, void*, void*);
std::array<Entry, 64> entries;

template <size_t number>
CUresult fail_or_enter(void* a, void* b, void* c, void* d) {
  if (mock.calls_until_failure > 0 && --mock.calls_until_failure == 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  return entries[number](a, b, c, d);
}

template <size_t... numbers>
void* fallible(void* function, std::index_sequence<numbers...>) {
  const auto entry = reinterpret_cast<Entry>(function);
  size_t number = 0;
  while (entries.at(number) != nullptr && entries[number] != entry) ++number;
  entries[number] = entry;
  return address_of(std::array{fail_or_enter<numbers>...}[number]);
}

bool can_fail(std::string_view name) {
  const auto parts = {"Destroy", "Free",        "Release",     "Unload",
                      "Current", "CaptureMode", "IsCapturing", "EndCapture"};
  return std::ranges::none_of(parts,
                              [&](const char* part) { return name.find(part) != name.npos; });
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) { return mock.init_result; }
CUresult cuDriverGetVersion(int* out) { return answer(out, mock.version); }
CUresult cuGetErrorName(CUresult /*error*/, const char** out) { return answer(out, "MOCK_ERROR"); }
CUresult cuGetErrorString(CUresult /*error*/, const char** out) { return answer(out, "mocked"); }

CUresult cuGetProcAddress(const char* name, void** out, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  if (std::strcmp(name, mock.missing_function) == 0) return answer(out, nullptr);
  const auto found = functions.find(name);
  void* function = found != functions.end() ? found->second : address_of(succeed);
  if (!can_fail(name)) return answer(out, function);
  return answer(out, fallible(function, std::make_index_sequence<entries.size()>()));
}
