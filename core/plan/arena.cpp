#include "core/plan/arena.h"

using namespace tenon::core;

tn_buffer& tn_arena::memory(Relay& relay, tn_device& device, uint64_t bytes) {
  for (auto& [owner, buffer] : buffers_) {
    if (owner.get() == &device) return grow(relay, buffer, device, bytes);
  }
  return grow(relay, buffers_.emplace_back(&device, nullptr).second, device, bytes);
}

TN_DEFINE_OWNERSHIP(arena)

tn_status tn_arena_create(tn_arena** out_arena) {
  return api([&] {
    tn_arena*& out = TN_GIVEN(out_arena);
    out = new tn_arena;
  });
}
