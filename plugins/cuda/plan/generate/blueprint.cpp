#include "plugins/cuda/plan/generate/blueprint.h"

#include "plugins/cuda/plan/generate/groups.h"

namespace tenon::cuda {

Blueprint::Blueprint(const tn_part& part, Chip for_chip)
    : schedule(
          sdk::compile(part, {.guarded_loads = true, .dense_stores = true, .any_types = true})),
      chip(std::move(for_chip)) {
  twins = sdk::find_twins(schedule);
  steps.resize(twins.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    if (twins[i].original != i) continue;
    steps[i] = std::visit([&](const auto& work) { return generate(*this, work); },
                          schedule.groups[i].work);
  }
  prefetches = plan_prefetches(*this);
}

int64_t Scratch::take(const Size& bytes) {
  const int64_t offset = end_;
  end_ = (Size(largest(blueprint_, bytes)) + offset + 255).constant() / 256 * 256;
  blueprint_.scratch_bytes = std::max(blueprint_.scratch_bytes, end_);
  return offset;
}

sdk::StorageId Scratch::name(int64_t offset, tn_type type, const Shape& shape) {
  sdk::Schedule& schedule = blueprint_.schedule;
  schedule.storages.push_back(
      {.type = type, .shape = shape, .arena_offset = schedule.arena_bytes + offset});
  return static_cast<sdk::StorageId>(schedule.storages.size() - 1);
}

}  // namespace tenon::cuda
