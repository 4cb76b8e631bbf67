// A plugin that computes exp of F32, and has the one fault that its option "fault=NAME" asks for.
#include <tenon/plugin.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

const tn_host* wrong_host = nullptr;

struct WrongDevice {
  std::string fault;
  int runs = 0;
  bool lost = false;
};

struct WrongPlan {
  WrongDevice* device;
  uint32_t input = 0, output = 0;
  tn_dim count = 0;
};

tn_status run_wrongly(void* object, const tn_run* run, void* /*stream*/) {
  const WrongPlan& plan = *static_cast<WrongPlan*>(object);
  const auto is = [&](const char* fault) { return plan.device->fault == fault; };
  auto* x = static_cast<float*>(run->addresses[plan.input]);
  auto* y = static_cast<float*>(run->addresses[plan.output]);
  const int64_t count = plan.count < 0 ? run->dims[TN_DIM_INDEX(plan.count)] : plan.count;
  for (int64_t i = 0; i < count - (is("skips") ? 1 : 0); ++i) {
    y[i] = std::exp(x[i]) * (is("imprecise") ? 1.00003F : 1.0F);
  }
  if (is("overruns")) y[count] = 0;
  if (is("clobbers")) x[0] = 0;
  if (is("wavers") && ++plan.device->runs % 2 == 0) y[0] = std::nextafter(y[0], 0.0F);
  if (is("crashes") && count == 64) std::abort();
  if (is("dies") && count == 64) plan.device->lost = true;
  return plan.device->lost ? wrong_host->fail(TN_DEVICE_ERROR, "it has died") : TN_OK;
}

void add_wrong_device(tn_plugin& plugin) {
  plugin.close = [](void*) {};
  plugin.device_count = [](void*, uint32_t* count) -> tn_status {
    *count = 1;
    return TN_OK;
  };
  plugin.device_describe = [](void*, uint32_t, tn_device_info* info) -> tn_status {
    info->kind = TN_DEVICE_ACCELERATOR;
    info->name = "a wrong device";
    return TN_OK;
  };
  plugin.device_open = [](void*, uint32_t, const char* options, void** device) -> tn_status {
    const std::string text = options;
    *device = new WrongDevice{text.substr(text.find('=') + 1)};
    return TN_OK;
  };
  plugin.device_close = [](void* device) { delete static_cast<WrongDevice*>(device); };
}

void add_wrong_memory(tn_plugin& plugin) {
  plugin.allocate = [](void*, tn_memory_kind, uint64_t bytes, void*, void** memory,
                       void** address) -> tn_status {
    if (posix_memalign(memory, 256, bytes) != 0) return wrong_host->fail(TN_OUT_OF_MEMORY, "full");
    *address = *memory;
    return TN_OK;
  };
  plugin.deallocate = [](void*, void* memory, void*) { std::free(memory); };
  plugin.copy = [](void*, tn_copy_kind, void* to, const void* from, uint64_t bytes,
                   void*) -> tn_status {
    std::memcpy(to, from, bytes);
    return TN_OK;
  };
  plugin.fill = [](void* object, void* to, uint8_t byte, uint64_t bytes, void*) -> tn_status {
    const WrongDevice& device = *static_cast<WrongDevice*>(object);
    std::memset(to, byte, device.fault == "underfills" ? bytes - 1 : bytes);
    return device.lost ? wrong_host->fail(TN_DEVICE_ERROR, "it has died") : TN_OK;
  };
}

void add_wrong_plans(tn_plugin& plugin) {
  plugin.supports = [](void*, const tn_node* node) -> tn_status {
    if (node->op == TN_OP_EXP && node->type == TN_F32 && node->rank == 1) return TN_OK;
    return wrong_host->fail(TN_UNSUPPORTED, "only exp of an F32 vector");
  };
  plugin.plan_create = [](void* device, const tn_part* part, void** object,
                          uint64_t* arena_bytes) -> tn_status {
    auto* plan = new WrongPlan{static_cast<WrongDevice*>(device)};
    for (uint32_t i = 0; i < part->node_count; ++i) {
      const tn_node& node = *part->nodes[i];
      if (node.op == TN_OP_INPUT) plan->input = node.slot;
      if (node.op == TN_OP_OUTPUT) plan->output = node.slot;
      if (node.op == TN_OP_EXP) plan->count = node.shape[0];
    }
    *object = plan;
    *arena_bytes = 0;
    return TN_OK;
  };
  plugin.plan_run = run_wrongly;
  plugin.plan_destroy = [](void* plan) { delete static_cast<WrongPlan*>(plan); };
}

}  // namespace

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  static tn_plugin plugin{sizeof plugin, TN_ABI_VERSION, "wrong", "1"};
  wrong_host = host;
  add_wrong_device(plugin);
  add_wrong_memory(plugin);
  add_wrong_plans(plugin);
  *out_plugin = &plugin;
  return TN_OK;
}
