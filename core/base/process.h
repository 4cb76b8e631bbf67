// Telling a forked child from the process that made an object.
#pragma once

#include <cstdint>

namespace tenon::core {

// Rises by one in the child at each fork. Reading it is cheaper than getpid().
extern uint32_t fork_depth;

class Origin {
 public:
  // The plugin's threads and driver state did not come along, so the object must not reach it.
  bool inherited() const { return depth_ != fork_depth; }

 private:
  uint32_t depth_ = fork_depth;
};

}  // namespace tenon::core
