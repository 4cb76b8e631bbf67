#include "core/base/boundary.h"
#include "core/base/process.h"

namespace tenon::core {
namespace {

tn_log_fn log_function = nullptr;
void* log_user = nullptr;

}  // namespace

void log(tn_log_level level, const char* message) {
  const std::lock_guard lock(log_mutex);
  if (log_function != nullptr && message != nullptr) log_function(log_user, level, message);
}

}  // namespace tenon::core

void tn_set_log(tn_log_fn log, void* user) {
  const std::lock_guard lock(tenon::core::log_mutex);
  tenon::core::log_function = log;
  tenon::core::log_user = user;
}
