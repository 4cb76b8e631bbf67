// The storages that a group reads and writes.
#pragma once

#include "plugins/sdk/schedule.h"

namespace tenon::sdk {

struct Access {
  StorageId storage;
  bool writes;
  const Shape* shape;
  const Layout* layout;  // null if it covers the whole storage
  bool indexed = false;
};

using Accesses = SmallVector<Access, 8>;

// One entry for each load, store and view. They point into the argument.
Accesses accesses(const Program& program);
Accesses accesses(const Group& group);

}  // namespace tenon::sdk
