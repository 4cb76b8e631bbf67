#include "plugins/cuda/device/stream.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "plugins/cuda/device/staging.h"

namespace tenon::cuda {
namespace {

void add_once(std::vector<std::shared_ptr<Fault>>& faults, const std::shared_ptr<Fault>& fault) {
  if (std::ranges::find(faults, fault) == faults.end()) faults.push_back(fault);
}

// Clears the record, and copies it to `first` if that is still clear.
void collect_fault(Fault& fault, Fault& first) {
  const unsigned kind = std::atomic_ref(fault.kind).exchange(no_fault);
  if (first.kind == no_fault) first = {fault.index, fault.limit, kind};
}

// A link in the list of those whose graphs are gone.
struct ForeignCapture {
  std::shared_ptr<Captured> captured;
  ForeignCapture* next = nullptr;
};

std::atomic<ForeignCapture*> ended_captures = nullptr;

void note_graph_end(void* object) {
  auto* ended = static_cast<ForeignCapture*>(object);
  while (!ended_captures.compare_exchange_weak(ended->next, ended)) {
  }
}

}  // namespace

void release_ended_captures() {
  if (ended_captures.load(std::memory_order_relaxed) == nullptr) return;
  for (ForeignCapture* ended = ended_captures.exchange(nullptr); ended != nullptr;) {
    delete std::exchange(ended, ended->next);
  }
}

void Captured::keep(std::shared_ptr<const void> object) {
  const std::lock_guard lock(mutex_);
  objects_.push_back(std::move(object));
}

void Captured::add_fault(const std::shared_ptr<Fault>& fault) {
  const std::lock_guard lock(mutex_);
  add_once(faults_, fault);
}

std::vector<std::shared_ptr<Fault>> Captured::faults() const {
  const std::lock_guard lock(mutex_);
  return faults_;
}

Stream::Stream(Device& device, CUcontext context, CUstream handle)
    : device_(device), context_(context), handle_(handle), fault_(device.take_fault()) {}

Stream::Stream(Device& device, CUcontext context, unsigned flags, int priority)
    : Stream(device, context, nullptr) {
  const ContextScope scope(context_);
  TN_CU(StreamCreateWithPriority, &handle_, flags, priority);
  owned_ = true;
}

Stream::~Stream() {
  free_spare_blocks();
  if (published_) device_.remove_stream(*this);
  if (owned_) clean_up(context_, [&] { driver().StreamDestroy(handle_); });
}

void Stream::publish() {
  traits();
  device_.add_stream(*this);
  published_ = true;
}

Stream::Traits Stream::traits() {
  const ContextScope scope(context_);
  const std::lock_guard lock(mutex_);
  if (!capturing()) {
    const BesideCapture beside;
    TN_CU(StreamGetFlags, handle(), &traits_.flags);
    TN_CU(StreamGetPriority, handle(), &traits_.priority);
  }
  return traits_;
}

void Stream::free_spare_blocks() {
  clean_up(context_, [&] {
    if (!capturing()) spare_blocks_.free_all(handle_);
  });
}

bool Stream::ask_capturing() const noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  guard(drop_failure, [&] {
    const ContextScope scope(context_);
    if (handle() != CU_STREAM_LEGACY) TN_CU(StreamIsCapturing, handle_, &status);
  });
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

cuuint64_t Stream::capture_id(CUgraph* out_graph) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  TN_CU(StreamGetCaptureInfo, handle_, &status, &id, out_graph, nullptr, nullptr, nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    fail(TN_INVALID_ARGUMENT, "cuda: an earlier failure has spoilt the stream's capture");
  }
  return id;
}

void Stream::capture_into(const std::shared_ptr<Captured>& captured) {
  const ContextScope scope(context_);
  const std::lock_guard lock(mutex_);
  expose();
  captured->add_fault(fault_);
  captured_id_ = capture_id(nullptr);
  captured_ = captured;
}

std::shared_ptr<Captured> Stream::captured() {
  const ContextScope scope(context_);
  CUgraph graph = nullptr;
  const cuuint64_t id = capture_id(&graph);
  if (const std::lock_guard lock(mutex_); id == captured_id_ && !captured_.expired()) {
    return captured_.lock();
  }
  auto captured = std::make_shared<Captured>();
  CUuserObject object = nullptr;
  auto link = std::make_unique<ForeignCapture>(ForeignCapture{captured});
  TN_CU(UserObjectCreate, &object, link.get(), note_graph_end, 1,
        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = link.release();
  const CUresult retained =
      driver().GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (retained != CUDA_SUCCESS) driver().UserObjectRelease(object, 1);
  check(retained, "cuGraphRetainUserObject");
  capture_into(captured);
  return captured;
}

void Stream::watch(const std::vector<std::shared_ptr<Fault>>& faults) {
  const std::lock_guard lock(mutex_);
  for (const auto& fault : faults) add_once(watched_, fault);
}

void Stream::wait() {
  if (capturing()) {
    fail(TN_INVALID_ARGUMENT, "cuda: cannot wait for a stream that is being captured; ",
         "its work runs when the graph is launched");
  }
  std::vector<std::shared_ptr<Fault>> watched;
  {
    const std::lock_guard lock(mutex_);
    watched.swap(watched_);
  }
  const ContextScope scope(context_);
  const BesideCapture beside;
  TN_CU(StreamSynchronize, handle());
  Fault first{};
  collect_fault(*fault_, first);
  for (const auto& fault : watched) collect_fault(*fault, first);
  if (first.kind == no_fault) return;
  fail(TN_OUT_OF_RANGE, "cuda: a ", first.kind == write_fault ? "write" : "read", " at index ",
       first.index, " is out of range for an axis of ", first.limit);
}

void Stream::copy(tn_copy_kind kind, void* to, const void* from, uint64_t bytes) {
  const ContextScope scope(context_);
  const BesideCapture beside;
  if (kind == TN_COPY_ON_DEVICE) {
    // Either end may be pinned memory or another GPU's, which the driver tells from the address.
    TN_CU(MemcpyAsync, device_pointer(to), device_pointer(from), bytes, handle());
  } else if (Staging::helps(kind == TN_COPY_TO_HOST ? to : from, bytes) && !capturing()) {
    device_.staging().copy(kind, to, from, bytes, *this);
  } else if (kind == TN_COPY_TO_HOST) {
    TN_CU(MemcpyDtoHAsync, to, device_pointer(from), bytes, handle());
  } else {
    TN_CU(MemcpyHtoDAsync, device_pointer(to), from, bytes, handle());
  }
}

void Stream::fill(void* to, uint8_t byte, uint64_t bytes) {
  const ContextScope scope(context_);
  TN_CU(MemsetD8Async, device_pointer(to), byte, bytes, handle());
}

}  // namespace tenon::cuda
