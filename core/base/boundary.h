// The core's two boundaries: calls that come from apps, and calls that go to plugins.
#pragma once

#include <tenon/base.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "common/error.h"

namespace tenon::core {

// Makes "call: message" the thread's last error.
tn_status report(const char* call, tn_status status, const char* message) noexcept;

// The exception in flight, as the failure of `call`.
[[gnu::cold]] tn_status report_exception(const char* call) noexcept;

// Runs the body of a public function, whose name starts the message of any failure.
template <class Body>
tn_status api(Body&& body, const char* call = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return TN_OK;
  } catch (...) {
    return report_exception(call);
  }
}

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) fail(TN_INVALID_ARGUMENT, name, " is NULL");
  return *pointer;
}
#define TN_GIVEN(pointer) ::tenon::core::given(pointer, #pointer)

inline const char* given_text(const char* text, const char* name) { return &given(text, name); }

template <class T>
std::span<T> given_array(T* items, uint64_t count, const char* name) {
  return {count == 0 ? nullptr : &given(items, name), count};
}

inline void check_flags(uint32_t flags, uint32_t known) {
  if ((flags & ~known) != 0) {
    fail(TN_UNSUPPORTED, "flags ", flags & ~known, " are unknown to this version of Tenon");
  }
}

// A growable struct's size in ABI 1.0. Specialise it when one gains a field.
template <class T>
inline constexpr size_t first_size = sizeof(T);

template <class T>
void check_size(const T& theirs, const char* name) {
  if (theirs.size < first_size<T>) {
    fail(TN_INVALID_ARGUMENT, name, " has size ", theirs.size,
         "; set its size field to its sizeof");
  }
}

template <class T>
T read_known_fields(const T& theirs, const char* name) {
  check_size(theirs, name);
  T ours{};
  std::memcpy(&ours, &theirs, std::min<size_t>(theirs.size, sizeof ours));
  return ours;
}

// A request from the app, in which NULL means all zeros and unknown fields must be zero.
template <class T>
T read_request(const T* theirs, const char* name) {
  if (theirs == nullptr) return T{};
  const auto* bytes = reinterpret_cast<const char*>(theirs);
  for (size_t i = sizeof(T); i < theirs->size; ++i) {
    if (bytes[i] != 0) fail(TN_UNSUPPORTED, name, " sets a field from a later version of Tenon");
  }
  return read_known_fields(*theirs, name);
}

// Fills in the app's struct, with zeros for the fields that it has and the core does not.
template <class T>
void write_reply(T* theirs, T ours, const char* name) {
  check_size(given(theirs, name), name);
  ours.size = theirs->size;
  std::memset(theirs, 0, ours.size);
  std::memcpy(theirs, &ours, std::min<size_t>(ours.size, sizeof ours));
}

// How many errors this thread has recorded, which tells a plugin's message from a stale one.
uint64_t error_count() noexcept;
[[noreturn, gnu::cold]] void throw_plugin_failure(tn_status status, uint64_t errors_before);

// Calls a plugin's function and throws its failure.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  const uint64_t errors_before = error_count();
  const tn_status status = function(arguments...);
  if (status != TN_OK) throw_plugin_failure(status, errors_before);
}

// While it lives, failures that the app never hears of leave tn_last_error() as it was.
class KeepLastError {
 public:
  KeepLastError() noexcept;
  KeepLastError(const KeepLastError&) = delete;
  KeepLastError& operator=(const KeepLastError&) = delete;
  ~KeepLastError();

 private:
  const char* text_;
  void* owned_;
};

struct Outcome {
  tn_status status = TN_OK;
  std::string message;
};

// Runs `body`, and returns its failure without making it the last error.
template <class Body>
Outcome attempt(Body&& body) noexcept {
  const KeepLastError keep;
  Outcome outcome;
  outcome.status = guard(tn_set_error, body);
  if (outcome.status != TN_OK) guard(tn_set_error, [&] { outcome.message = tn_last_error(); });
  return outcome;
}

void log(tn_log_level level, const char* message);

}  // namespace tenon::core
