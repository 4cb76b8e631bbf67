#include "core/base/process.h"

#include <pthread.h>
#include <tenon/base.h>

namespace tenon::core {

uint32_t fork_depth = 0;

namespace {

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });
}

}  // namespace
}  // namespace tenon::core

uint32_t tn_abi_version() { return TN_ABI_VERSION; }
const char* tn_version() { return TENON_VERSION; }
