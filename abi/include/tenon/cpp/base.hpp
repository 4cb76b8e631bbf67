// Errors, handles and lists: what the rest of the C++ wrapper is made of.
#pragma once

#if __cplusplus < 202002L
#error "Tenon's .hpp headers need C++20 (-std=c++20). Its .h headers work with any C++."
#endif

#include <tenon/base.h>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Each minor version has a namespace of its own, such as tn::v1_0. Libraries that were built with
// different versions of these headers then share no inline code when they meet in one process.
#define TN_CPP_NAME_(major, minor) v##major##_##minor
#define TN_CPP_NAME(major, minor) TN_CPP_NAME_(major, minor)
#define TN_CPP_VERSION TN_CPP_NAME(TN_ABI_MAJOR, TN_ABI_MINOR)

namespace tn {

// It stands outside that namespace and never changes, so that any version can catch it.
class TN_API Error : public std::runtime_error {
 public:
  Error(tn_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  tn_status status() const noexcept { return status_; }

 private:
  tn_status status_;
};

}  // namespace tn

namespace tn::inline TN_CPP_VERSION {

// Throws the failure of a C call.
inline void check(tn_status status) {
  if (status != TN_OK) throw Error(status, tn_last_error());
}

// Shared ownership of a C object: copies name the same object, and a default one names none.
template <class Self, class Raw, void (*Retain)(Raw*), void (*Release)(Raw*)>
class Handle {
 public:
  Handle() = default;
  Handle(const Handle& other) noexcept : raw_(other.raw_) {
    if (raw_ != nullptr) Retain(raw_);
  }
  Handle(Handle&& other) noexcept : raw_(other.detach()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Handle() {
    if (raw_ != nullptr) Release(raw_);
  }

  // Takes over a handle that the caller owns.
  static Self adopt(Raw* raw) noexcept {
    Self self = none();
    self.raw_ = raw;
    return self;
  }

  // Adds an owner to a handle that the caller only borrows.
  static Self share(Raw* raw) noexcept {
    if (raw != nullptr) Retain(raw);
    return adopt(raw);
  }

  Raw* get() const noexcept { return raw_; }
  Raw* detach() noexcept { return std::exchange(raw_, nullptr); }
  explicit operator bool() const noexcept { return raw_ != nullptr; }
  friend bool operator==(const Handle& a, const Handle& b) noexcept { return a.raw_ == b.raw_; }

 protected:
  Raw** out() noexcept { return &raw_; }

 private:
  // A class whose default constructor makes an object has one from nullptr that does not.
  static Self none() noexcept {
    if constexpr (std::constructible_from<Self, std::nullptr_t>) {
      return Self(nullptr);
    } else {
      return Self();
    }
  }

  Raw* raw_ = nullptr;
};

namespace detail {

template <class Range, class T>
concept RangeOf = std::convertible_to<decltype(std::data(std::declval<const Range&>())), const T*>;

}  // namespace detail

// An argument that is a braced list, a vector, an array or a span. It owns nothing, so it is for
// parameters only.
template <class T>
class List {
 public:
  List() = default;
  List(const T* data, size_t size) : data_(data), size_(size) {}
  List(std::initializer_list<T> items) : List(items.begin(), items.size()) {}
  template <detail::RangeOf<T> Range>
  List(const Range& items)  // NOLINT(google-explicit-constructor)
      : List(std::data(items), std::size(items)) {}

  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  uint32_t size() const { return static_cast<uint32_t>(size_); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

// An argument that is a C string or a std::string. It owns nothing.
class Text {
 public:
  Text() = default;
  Text(const char* text) : text_(text) {}                 // NOLINT(google-explicit-constructor)
  Text(const std::string& text) : text_(text.c_str()) {}  // NOLINT(google-explicit-constructor)
  const char* get() const { return text_; }

 private:
  const char* text_ = nullptr;
};

namespace detail {

// What a C call writes to its last parameter.
template <class Out, class Call, class... Arguments>
Out result(Call call, Arguments... arguments) {
  Out out{};
  if constexpr (requires { out.size; }) out.size = sizeof out;
  check(call(arguments..., &out));
  return out;
}

// The C handles behind a list of wrappers.
template <class Wrapper>
auto raw_handles(List<Wrapper> wrappers) {
  std::vector<decltype(wrappers.data()->get())> handles;
  handles.reserve(wrappers.size());
  for (const Wrapper& wrapper : wrappers) handles.push_back(wrapper.get());
  return handles;
}

}  // namespace detail

inline const char* version() { return tn_version(); }
inline uint32_t abi_version() { return tn_abi_version(); }
inline const char* status_name(tn_status status) { return tn_status_name(status); }
inline void set_log(tn_log_fn log, void* user = nullptr) { tn_set_log(log, user); }

}  // namespace tn::inline TN_CPP_VERSION
