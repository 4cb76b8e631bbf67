#include "plugins/cuda/driver/driver.h"

#include <pthread.h>

namespace tenon::cuda {
namespace {

constexpr int oldest_driver = 12040;

std::string describe_result(const Driver& api, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.GetErrorName(result, &name) != CUDA_SUCCESS ||
      api.GetErrorString(result, &text) != CUDA_SUCCESS) {
    return cat("CUDA error ", static_cast<int>(result));
  }
  return cat(text, " (", name, ")");
}

// The errors after which, by cuda.h, the process must start again.
bool ruins_context(CUresult result) {
  constexpr int contained = 226, tensor_memory_leak = 721;  // CUDA 12.4 has no names for them
  switch (static_cast<int>(result)) {
    case contained:
    case tensor_memory_leak:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return true;
    default:
      return false;
  }
}

struct Reading {
  tn_status status;
  const char* advice;
};

Reading interpret(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return {TN_OUT_OF_MEMORY, ""};
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
      return {TN_INVALID_ARGUMENT, ""};
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
      return {TN_INVALID_ARGUMENT, "; use fewer threads in a block, or fewer registers"};
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_CAPTURED_EVENT:
      return {TN_INVALID_ARGUMENT, "; nothing can wait for work that is being captured"};
    case CUDA_ERROR_NOT_FOUND:
      return {TN_NOT_FOUND, ""};
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
      return {TN_UNSUPPORTED, ""};
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      return {TN_UNSUPPORTED, "; compile for this GPU's architecture"};
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return {TN_UNSUPPORTED, "; the compiler is newer than the driver, so compile to a cubin"};
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
      return {TN_UNAVAILABLE, "; compile to a cubin, or install the whole driver"};
    case CUDA_ERROR_INVALID_PTX:
      return {TN_COMPILE_ERROR, ""};
    case CUDA_ERROR_DEINITIALIZED:
      return {TN_UNAVAILABLE, ""};
    default:
      return {TN_DEVICE_ERROR, ""};
  }
}

}  // namespace

Driver::Driver() {
  const Library library("the NVIDIA driver", {"libcuda.so.1"}, "install it to use an NVIDIA GPU");
  PFN_cuInit_v2000 init = nullptr;
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  library.bind(init, "cuInit");
  library.bind(get_version, "cuDriverGetVersion");
  library.bind(GetErrorName, "cuGetErrorName");
  library.bind(GetErrorString, "cuGetErrorString");

  if (get_version(&version) == CUDA_SUCCESS && version < oldest_driver) {
    fail(TN_UNAVAILABLE, "the NVIDIA driver is too old: it runs CUDA ", version / 1000, ".",
         version % 1000 / 10, " and Tenon needs 12.4; install driver 550 or later");
  }
  const CUresult started = init(0);
  if (started == CUDA_ERROR_STUB_LIBRARY) {
    fail(TN_UNAVAILABLE, library.path(),
         " is the CUDA Toolkit's stub, not a driver; take its folder off the library path");
  }
  if (started == CUDA_ERROR_NO_DEVICE) {
    const char* visible = secure_getenv("CUDA_VISIBLE_DEVICES");
    fail(TN_UNAVAILABLE, "the NVIDIA driver finds no GPU",
         visible == nullptr ? "" : cat(" (CUDA_VISIBLE_DEVICES is '", visible, "')"));
  }
  if (started != CUDA_SUCCESS) {
    fail(TN_UNAVAILABLE, "the NVIDIA driver cannot start: ", describe_result(*this, started));
  }

  PFN_cuGetProcAddress_v12000 get_address = nullptr;
  library.bind(get_address, "cuGetProcAddress_v2");
  const auto find = [&](const char* name, int since) {
    void* address = nullptr;
    get_address(name, &address, since, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (address == nullptr) fail(TN_UNAVAILABLE, "the NVIDIA driver lacks ", name, "; update it");
    return address;
  };
#define TN_CU_FUNCTION(name, since) \
  name = reinterpret_cast<decltype(name)>(find("cu" #name, since));
#include "plugins/cuda/driver/functions.inc"
#undef TN_CU_FUNCTION

  pthread_atfork(nullptr, nullptr, [] { fatal_error = CUDA_ERROR_NOT_INITIALIZED; });
}

int usable_driver_version() {
  try {
    return driver().version;
  } catch (const Error&) {
    return 0;
  }
}

void throw_driver_error(CUresult result, const char* call) {
  if (result == CUDA_ERROR_NOT_INITIALIZED) {
    fail(TN_UNAVAILABLE, "cuda: a forked child cannot use the GPU once its parent has; ",
         "fork before Tenon loads its plugins, or exec");
  }
  const std::string text = describe_result(driver(), result);
  if (ruins_context(result)) {
    CUresult none = CUDA_SUCCESS;
    fatal_error.compare_exchange_strong(none, result);
    fail(TN_DEVICE_ERROR, call == nullptr ? "cuda: an earlier" : "cuda: a",
         " kernel failed: ", text, "; the GPU cannot be used again until the process restarts");
  }
  const Reading reading = interpret(result);
  fail(reading.status, "cuda: ", call, " failed: ", text, reading.advice);
}

}  // namespace tenon::cuda
