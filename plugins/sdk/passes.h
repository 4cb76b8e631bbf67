// The steps of compile(), in order.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

// Folds views, merges equal values, and makes each other op one or a few groups of drafts.
Schedule lower(const tn_part& part, const Abilities& abilities);

// Joins groups, so that fewer values pass through memory.
void fuse(Schedule& schedule);

// Gives each temporary its place in the arena.
void plan_memory(Schedule& schedule);

// Fills in each group's label and costs.
void describe(Schedule& schedule, const tn_part& part);

}  // namespace tenon::sdk
