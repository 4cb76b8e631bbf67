#include "core/base/process.h"

#include <pthread.h>
#include <tenon/base.h>

#include <memory>

namespace tenon::core {

uint32_t fork_depth = 0;
std::recursive_mutex runtime_mutex;
std::recursive_mutex log_mutex;

namespace {

// A child's thread does not own its parent's locks, so it makes them anew.
void begin_child() {
  ++fork_depth;
  std::construct_at(&runtime_mutex);
  std::construct_at(&log_mutex);
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { runtime_mutex.lock(); }, [] { runtime_mutex.unlock(); }, begin_child);
}

}  // namespace
}  // namespace tenon::core

uint32_t tn_abi_version() { return TN_ABI_VERSION; }
const char* tn_version() { return TENON_VERSION; }
