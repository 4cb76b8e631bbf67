// Telling a forked child from the process that made an object, and the locks that it needs free.
#pragma once

#include <cstdint>
#include <mutex>

namespace tenon::core {

// Rises by one in the child at each fork. Reading it is cheaper than getpid().
extern uint32_t fork_depth;

// Both are recursive, since the log callback may call Tenon. A fork waits for the first, which
// guards every runtime, so that a child can open devices of its own.
extern std::recursive_mutex runtime_mutex;
extern std::recursive_mutex log_mutex;

class Origin {
 public:
  // The plugin's threads and driver state did not come along, so the object must not reach it.
  bool inherited() const { return depth_ != fork_depth; }

 private:
  uint32_t depth_ = fork_depth;
};

}  // namespace tenon::core
