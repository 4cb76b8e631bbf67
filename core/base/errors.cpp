#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "core/base/boundary.h"

namespace tenon::core {
namespace {

// A thread_local string would be destroyed before the static objects that may still fail at exit,
// so the text is owned through a key, which frees it only when a thread ends.
thread_local const char* last_text = "";
thread_local uint64_t errors_so_far = 0;

pthread_key_t text_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, [](void* text) {
      last_text = "";
      std::free(text);
    });
    return created;
  }();
  return key;
}

void replace_text(const char* text, void* owned) {
  std::free(pthread_getspecific(text_key()));
  pthread_setspecific(text_key(), owned);
  last_text = text;
}

}  // namespace

tn_status report(const char* call, tn_status status, const char* message) noexcept {
  char* text = nullptr;
  if (asprintf(&text, "%s%s%s", call, call[0] != 0 ? ": " : "", message) < 0) text = nullptr;
  replace_text(text != nullptr ? text : tn_status_name(status), text);
  ++errors_so_far;
  return status;
}

tn_status report_exception(const char* call) noexcept {
  const tn_status status = guard(tn_set_error, [] { throw; });
  return report(call, status, last_text);
}

uint64_t error_count() noexcept { return errors_so_far; }

void throw_plugin_failure(tn_status status, uint64_t errors_before) {
  if (errors_so_far != errors_before) throw Error(status, last_text);
  fail(status, "the plugin failed with \"", tn_status_name(status), "\" and gave no reason");
}

KeepLastError::KeepLastError() noexcept
    : text_(last_text), owned_(pthread_getspecific(text_key())) {
  pthread_setspecific(text_key(), nullptr);
}

KeepLastError::~KeepLastError() { replace_text(text_, owned_); }

}  // namespace tenon::core

const char* tn_last_error() { return tenon::core::last_text; }

tn_status tn_set_error(tn_status status, const char* message) {
  return tenon::core::report("", status, message != nullptr ? message : tn_status_name(status));
}

const char* tn_status_name(tn_status status) {
  static constexpr std::array names{"ok",          "invalid argument", "unsupported",
                                    "not found",   "out of memory",    "out of range",
                                    "unavailable", "device error",     "compile error",
                                    "I/O error",   "bad file",         "internal error"};
  return static_cast<size_t>(status) < names.size() ? names[status] : "unknown status";
}
