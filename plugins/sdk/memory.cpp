// Plans the arena: temporaries whose lifetimes do not overlap share memory.
#include <map>
#include <queue>
#include <set>

#include "common/types.h"
#include "plugins/sdk/accesses.h"
#include "plugins/sdk/passes.h"

namespace tenon::sdk {
namespace {

constexpr size_t never = SIZE_MAX;

// Best fit among the holes, and otherwise growth at the end.
class ArenaAllocator {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [hole, offset] = *fit;
      remove(offset);
      if (hole > bytes) add(offset + bytes, hole - bytes);
      return offset;
    }
    const int64_t offset = absorb_hole_before(size_);
    size_ = (Size(offset) + bytes).constant();
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove(end);
    offset = absorb_hole_before(offset);
    add(offset, end - offset);
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  // Removes the hole that ends at `offset`, if there is one, and returns where it began.
  int64_t absorb_hole_before(int64_t offset) {
    const auto after = by_offset_.lower_bound(offset);
    if (after == by_offset_.begin()) return offset;
    const auto [start, bytes] = *std::prev(after);
    return start + bytes == offset ? offset - remove(start) : offset;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

}  // namespace

MemoryPlanner::MemoryPlanner(Schedule& schedule)
    : schedule_(schedule), last_use_(schedule.storages.size(), never) {}

void MemoryPlanner::see(size_t group) {
  for (const Access& access : accesses(schedule_.groups[group])) {
    if (schedule_.storages[access.storage].role != Storage::Role::temporary) continue;
    if (last_use_[access.storage] == never) births_.push_back({group, access.storage});
    last_use_[access.storage] = group;
  }
}

void MemoryPlanner::finish() {
  ArenaAllocator arena;
  using Block = std::tuple<size_t, int64_t, int64_t>;  // its last use, offset and bytes
  std::priority_queue<Block, std::vector<Block>, std::greater<>> taken;
  for (const Birth& birth : births_) {
    for (; !taken.empty() && std::get<0>(taken.top()) < birth.group; taken.pop())
      arena.give_back(std::get<1>(taken.top()), std::get<2>(taken.top()));
    Storage& storage = schedule_.storages[birth.storage];
    const TypeInfo& type = type_info(storage.type);
    const int64_t blocks = product(storage.shape).largest(schedule_.bounds) / type.block_size;
    const int64_t bytes = (Size(blocks) * type.block_bytes + 255).constant() / 256 * 256;
    if (bytes == 0) continue;
    storage.arena_offset = arena.take(bytes);
    taken.emplace(last_use_[birth.storage], storage.arena_offset, bytes);
  }
  schedule_.arena_bytes = arena.size();
}

}  // namespace tenon::sdk
