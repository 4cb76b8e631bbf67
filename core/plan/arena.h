#pragma once

#include <tenon/plan.h>

#include "core/memory/transfer.h"

// Its mutex is the one lock that a run takes, and also guards the run's scratch in the plan.
struct tn_arena : tenon::core::Counted<tn_arena> {
  std::mutex mutex;
  tenon::core::Milestone last_run;

  // The device's memory, grown to `bytes` if it is smaller.
  tn_buffer& memory(tenon::core::Relay& relay, tn_device& device, uint64_t bytes);

 private:
  std::vector<std::pair<tenon::core::Ref<tn_device>, tenon::core::Ref<tn_buffer>>> buffers_;
};

namespace tenon::core {

// Makes `buffer` hold at least `bytes`. Runs take turns, so the relay is behind all that used it.
inline tn_buffer& grow(Relay& relay, Ref<tn_buffer>& buffer, tn_device& device, uint64_t bytes) {
  if (!buffer || buffer->bytes < bytes) {
    if (buffer) relay.drain();
    buffer = {};  // first, so that the old and the new need not fit together
    buffer = tn_buffer::create(device, bytes);
  }
  return *buffer;
}

}  // namespace tenon::core
