// Streams and events that the core's own calls cannot make.
#include <cstring>

#include "plugins/cuda/api/contexts.h"

namespace tenon::cuda::api {
namespace {

// Tenon's memory, events and kernels serve the primary context and the green ones within it.
CUcontext usable_context(const Device& device, CUstream stream) {
  if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return device.context();
  const ContextScope scope(device.context());
  const BesideCapture beside;
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  TN_CU(StreamGetGreenCtx, stream, &green);
  green != nullptr ? TN_CU(CtxFromGreenCtx, &context, green)
                   : TN_CU(StreamGetCtx, stream, &context);
  const ContextScope theirs(context);
  CUdevice gpu = 0;
  TN_CU(CtxGetDevice, &gpu);
  if (gpu != device.gpu().handle) {
    fail(TN_INVALID_ARGUMENT, "the stream is of cuda:", gpu, ", not of cuda:", device.gpu().index);
  }
  if (green == nullptr && context != device.context()) {
    fail(TN_UNSUPPORTED, "the stream's context is neither the primary one nor a green one");
  }
  return context;
}

tn_event* adopt_event(tn_device* device, std::unique_ptr<Event> event, uint32_t flags) {
  tn_event* handle = nullptr;
  check_host(sdk::host().event_adopt(device, event.get(), flags, &handle));
  std::ignore = event.release();
  return handle;
}

static_assert(sizeof(tn_cuda_event_token) == sizeof(CUipcEventHandle));

}  // namespace

void stream_create(tn_device* device, const tn_cuda_stream_options* options,
                   tn_stream** out_stream) {
  const tn_cuda_stream_options asked = read_request(options, "options");
  Device& owner = device_of(device);
  auto stream = std::make_unique<Stream>(
      owner, asked.context != nullptr ? asked.context->native : owner.context(),
      asked.blocking != 0 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING, asked.priority);
  if (asked.context != nullptr) {
    usable_context(owner, stream->handle());
    stream->keep(share(asked.context));
  }
  *out_stream = adopt_stream(device, std::move(stream));
}

void stream_default(tn_device* device, tn_stream** out_stream) {
  const bool per_thread = device_of(device).options().text("default_stream", "") == "per-thread";
  stream_wrap(device, per_thread ? CU_STREAM_PER_THREAD : nullptr, nullptr, nullptr, out_stream);
}

void stream_wrap(tn_device* device, void* native, tn_release_fn release, void* owner,
                 tn_stream** out_stream) {
  Device& user = device_of(device);
  CUstream handle = native == nullptr ? CU_STREAM_LEGACY : static_cast<CUstream>(native);
  auto stream = std::make_unique<Stream>(user, usable_context(user, handle), handle);
  const auto loan = std::make_shared<Loan>();
  stream->keep(loan);
  if (handle != CU_STREAM_LEGACY) stream->expose();
  *out_stream = adopt_stream(device, std::move(stream));
  loan->begin(release, owner);
}

void stream_describe(tn_stream* handle, tn_cuda_stream_info* out_info) {
  Stream& stream = stream_of(handle);
  stream.expose();
  const Stream::Traits traits = stream.traits();
  write_reply(out_info,
              {0, traits.priority, stream.handle(), stream.context(),
               (traits.flags & CU_STREAM_NON_BLOCKING) == 0 ? 1 : 0, stream.capturing() ? 1 : 0},
              "out_info");
}

void stream_call(tn_stream* handle, tn_cuda_host_fn function, void* user) {
  if (function == nullptr) fail(TN_INVALID_ARGUMENT, "function is NULL");
  const Stream& stream = stream_of(handle);
  const ContextScope scope(stream.context());
  TN_CU(LaunchHostFunc, stream.handle(), function, user);
}

void event_create_shared(tn_device* device, uint32_t flags, tn_cuda_event_token* out_token,
                         tn_event** out_event) {
  if ((flags & TN_EVENT_TIMING) != 0) fail(TN_UNSUPPORTED, "a shared event cannot keep time");
  check_flags(flags, TN_EVENT_BLOCKING);
  Device& owner = device_of(device);
  const ContextScope scope(owner.context());
  auto event = std::make_unique<Event>(owner, driver_event_flags(flags) | CU_EVENT_INTERPROCESS);
  CUipcEventHandle token{};
  TN_CU(IpcGetEventHandle, &token, event->expose());
  *out_event = adopt_event(device, std::move(event), flags);
  std::memcpy(out_token, &token, sizeof token);
}

void event_import(tn_device* device, const tn_cuda_event_token* token, tn_event** out_event) {
  CUipcEventHandle copy{};
  std::memcpy(&copy, &TN_GIVEN(token), sizeof copy);
  Device& owner = device_of(device);
  const ContextScope scope(owner.context());
  CUevent native = nullptr;
  if (driver().IpcOpenEventHandle(&native, copy) != CUDA_SUCCESS) {
    fail(TN_INVALID_ARGUMENT, "the token names no event that another process holds on this GPU");
  }
  *out_event = adopt_event(device, std::make_unique<Event>(owner, native, nullptr), 0);
}

void event_wrap(tn_device* device, void* native, uint32_t flags, tn_release_fn release, void* owner,
                tn_event** out_event) {
  if (native == nullptr) fail(TN_INVALID_ARGUMENT, "native is NULL");
  check_flags(flags, TN_EVENT_TIMING | TN_EVENT_BLOCKING);
  const auto loan = std::make_shared<Loan>();
  auto event = std::make_unique<Event>(device_of(device), static_cast<CUevent>(native), loan);
  *out_event = adopt_event(device, std::move(event), flags);
  loan->begin(release, owner);
}

void event_native(tn_event* event, void** out_native) { *out_native = event_of(event).expose(); }

}  // namespace tenon::cuda::api
