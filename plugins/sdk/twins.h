// Finds groups that repeat an earlier one on other memory, as a model's layers do, so that a plugin
// need prepare only the first.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

struct Twin {
  size_t original;  // the group's own index if it repeats none

  // Each of the original's storages, with the one of the same role, type and shape in its place.
  std::vector<std::pair<StorageId, StorageId>> replacements;

  StorageId in_place_of(StorageId storage) const;
};

// One for each group. Only programs, matmuls and attention are compared.
std::vector<Twin> find_twins(const Schedule& schedule);

}  // namespace tenon::sdk
