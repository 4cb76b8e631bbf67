// What the API's functions are made of: the plugin's handles, and the objects behind the core's.
#pragma once

#include <memory>

#include "common/structs.h"
#include "plugins/cuda/api/table.h"
#include "plugins/cuda/device/event.h"

namespace tenon::cuda::api {

// The only base of each tn_cuda_* handle. Neither has a virtual function, so that the pointer to
// the table comes first, where the core looks for it.
struct Handle {
  void retain() { owners.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (owners.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(this);
  }

  const tn_cuda_table* functions = &table;
  std::atomic<uint64_t> owners = 1;
  void (*destroy)(Handle*) = nullptr;
};

template <class T>
std::shared_ptr<T> adopt(T* handle) {
  return {handle, [](T* unused) { unused->release(); }};
}

template <class T, class... Arguments>
std::shared_ptr<T> make(Arguments&&... arguments) {
  static_assert(!std::is_polymorphic_v<T>);
  auto* handle = new T(std::forward<Arguments>(arguments)...);
  handle->destroy = [](Handle* unused) { delete static_cast<T*>(unused); };
  return adopt(handle);
}

template <class T>
std::shared_ptr<T> share(T* handle) {
  handle->retain();
  return adopt(handle);
}

inline std::shared_ptr<tn_buffer> share(tn_buffer* buffer) {
  sdk::host().buffer_retain(buffer);
  return {buffer, sdk::host().buffer_release};
}

// A reference for the app.
template <class T>
T* hand_out(const std::shared_ptr<T>& handle) {
  handle->retain();
  return handle.get();
}

// Tells the owner of something borrowed when it is no longer needed, but only once the borrowing
// call has succeeded, which it marks with begin().
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (release_ != nullptr) release_(owner_);
  }

  void begin(tn_release_fn release, void* owner) {
    release_ = release;
    owner_ = owner;
  }

 private:
  tn_release_fn release_ = nullptr;
  void* owner_ = nullptr;
};

// Throws the failure of a function of the core's.
void check_host(tn_status status);

Device& device_of(tn_device* device);
Stream& stream_of(tn_stream* stream);
Event& event_of(tn_event* event);

// A device that is kept open.
class DeviceRef {
 public:
  explicit DeviceRef(tn_device* handle);

  tn_device* handle() const { return handle_.get(); }
  Device& operator*() const { return *device_; }
  Device* operator->() const { return device_; }

  // For destructors: runs `body` in the context, after the work that may use the dying object.
  template <class Body>
  void after_work(Body&& body) const noexcept {
    clean_up(device_->context(), [&] {
      device_->drain();
      body();
    });
  }

 private:
  Device* device_;
  std::shared_ptr<tn_device> handle_;
};

// Hands the stream to the core. The handle that comes back is the app's to release.
tn_stream* adopt_stream(tn_device* device, std::unique_ptr<Stream> stream);

// The address of a range of a buffer, whose release is ordered after `stream` if there is one.
char* buffer_range(tn_buffer* buffer, uint64_t offset, uint64_t bytes, tn_stream* stream);

// One call's work on a stream, or for NULL on the device's own, with a wait in finish().
class Work {
 public:
  Work(const DeviceRef& device, tn_stream* stream);

  tn_stream* handle() const { return handle_; }
  Stream& stream() const { return stream_; }

  // Has a graph that is capturing the stream keep `object`.
  template <class T>
  void use(T* object) const {
    if (captured_) captured_->keep(share(object));
  }

  void finish() const {
    if (waits_) stream_.wait();
  }

 private:
  bool waits_;
  tn_stream* handle_;
  Stream& stream_;
  ContextScope scope_;
  std::shared_ptr<Captured> captured_;
};

}  // namespace tenon::cuda::api
