#include "plugins/cuda/plan/entry.h"

#include "plugins/cuda/plan/constant.h"
#include "plugins/cuda/plan/plan.h"

namespace tenon::cuda {

void fill_plan_functions(tn_plugin& table) {
  using sdk::guarded;
  table.supports = [](void*, const tn_node* node) {
    return guarded([&] { sdk::check_supported(*node); });
  };
  table.plan_create = [](void* device, const tn_part* part, void** out_plan,
                         uint64_t* out_arena_bytes) {
    return guarded([&] {
      auto* plan = new Plan(*static_cast<Device*>(device), *part);
      *out_arena_bytes = plan->blueprint().arena_bytes();
      *out_plan = plan;
    });
  };
  table.plan_run = [](void* plan, const tn_run* run, void* stream) {
    return guarded([&] { static_cast<Plan*>(plan)->run(*run, *static_cast<Stream*>(stream)); });
  };
  table.plan_profile = [](void* plan, const tn_run* run, void* stream, double* out_seconds) {
    return guarded([&] {
      static_cast<Plan*>(plan)->profile(*run, *static_cast<Stream*>(stream), out_seconds);
    });
  };
  table.plan_group = [](void* plan, uint32_t index, tn_group_info* out_info) {
    return static_cast<Plan*>(plan)->blueprint().schedule.describe_group(index, out_info);
  };
  table.plan_destroy = [](void* plan) { delete static_cast<Plan*>(plan); };

  table.constant_create = [](void* device, tn_type type, uint32_t rank, const int64_t* shape,
                             const void* data, void** out_constant) {
    return guarded([&] {
      *out_constant = new Constant(*static_cast<Device*>(device), type, {shape, rank}, data);
    });
  };
  table.constant_read = [](void* constant, void* data) {
    return guarded([&] { static_cast<Constant*>(constant)->read(data); });
  };
  table.constant_destroy = [](void* constant) { delete static_cast<Constant*>(constant); };
}

}  // namespace tenon::cuda
