// The core's two boundaries: calls that come from apps, and calls that go to plugins.
#pragma once

#include <tenon/base.h>

#include "common/structs.h"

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
