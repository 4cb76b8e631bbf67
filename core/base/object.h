// Shared ownership of the objects behind handles.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace tenon::core {

template <class Self>
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  void retain() { owners_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (owners_.fetch_sub(1, std::memory_order_acq_rel) == 1)
      Self::dispose(static_cast<Self*>(this));
  }

  // What follows the last release. A class may hide it with its own.
  static void dispose(void* object) { delete static_cast<Self*>(object); }

  // For a list that does not own its members: fails if the object is being destroyed.
  bool try_retain() {
    uint64_t owners = owners_.load();
    while (owners != 0 && !owners_.compare_exchange_weak(owners, owners + 1)) {
    }
    return owners != 0;
  }

 private:
  std::atomic<uint64_t> owners_{1};
};

template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(other.detach()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  T* detach() { return std::exchange(object_, nullptr); }
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make(Arguments&&... arguments) {
  return Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace tenon::core

// Defines tn_NOUN_retain() and tn_NOUN_release().
#define TN_DEFINE_OWNERSHIP(noun)               \
  void tn_##noun##_retain(tn_##noun* object) {  \
    if (object != nullptr) object->retain();    \
  }                                             \
  void tn_##noun##_release(tn_##noun* object) { \
    if (object != nullptr) object->release();   \
  }
