// A large graph's groups do not fit in the cache, and their programs lie scattered on the heap,
// where the processor cannot foresee them. A sweep over them asks for what it will soon need.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

// For a sweep that is at `at`, and moves by a `step` of 1 or -1.
void prefetch_ahead(std::span<const Group> groups, size_t at, int step = 1);

}  // namespace tenon::sdk
