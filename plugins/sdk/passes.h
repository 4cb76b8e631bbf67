// The steps of compile(), in order. A large graph's programs do not fit in the cache, so whatever
// can be done to a group while it is at hand is not left to a sweep of its own.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

// Who uses a storage.
struct Users {
  int64_t readers = 0;             // loads and views
  SmallVector<size_t, 1> writers;  // the places of groups, in order
};

struct Lowered {
  Schedule schedule;
  std::vector<Users> users;  // by storage
};

// Folds views, merges equal values, and makes each other op one or a few groups of drafts.
Lowered lower(const tn_part& part, const Abilities& abilities);

// Joins groups, so that fewer values pass through memory.
void fuse(Schedule& schedule, std::vector<Users> users);

// Fills in the group's label and costs.
void describe(Group& group, const Schedule& schedule, const tn_part& part);

// Gives each temporary its place in the arena, once it has seen all the groups in order.
class MemoryPlanner {
 public:
  explicit MemoryPlanner(Schedule& schedule);
  void see(size_t group);
  void finish();

 private:
  struct Birth {
    size_t group;
    StorageId storage;
  };

  Schedule& schedule_;
  std::vector<Birth> births_;
  std::vector<size_t> last_use_;  // by storage
};

}  // namespace tenon::sdk
