// The table that the core calls.
#include <unistd.h>

#include "plugins/cpu/plan.h"
#include "plugins/sdk/host.h"

namespace tenon::cpu {
namespace {

using sdk::guarded;

// One for each runtime.
struct Backend {
  tn_plugin table{};
  std::string processor;
};

template <class T>
T& object(void* handle) {
  return *static_cast<T*>(handle);
}

template <class T>
void destroy(void* handle) {
  delete static_cast<T*>(handle);
}

void add_devices(tn_plugin& table) {
  table.device_count = [](void* backend, uint32_t* out_count) {
    return guarded([&] {
      object<Backend>(backend).processor = processor_name();
      *out_count = 1;
    });
  };
  table.device_describe = [](void* backend, uint32_t, tn_device_info* out_info) -> tn_status {
    out_info->kind = TN_DEVICE_CPU;
    out_info->name = object<Backend>(backend).processor.c_str();
    out_info->memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    out_info->rank = 10;
    out_info->flags = TN_DEVICE_HOST_MEMORY;
    return TN_OK;
  };
  table.device_open = [](void*, uint32_t, const char* options, void** out_device) {
    return guarded([&] { *out_device = new Device(options); });
  };
  table.device_close = destroy<Device>;
  table.device_property = [](void* device, const char* name, int64_t* out_value) {
    return guarded([&] { *out_value = object<Device>(device).property(name); });
  };
}

void add_plans(tn_plugin& table) {
  table.supports = [](void*, const tn_node* node) {
    return guarded([&] { sdk::check_supported(*node); });
  };
  table.plan_create = [](void* device, const tn_part* part, void** out_plan,
                         uint64_t* out_arena_bytes) {
    return guarded([&] {
      auto* plan = new Plan(object<Device>(device), *part);
      *out_plan = plan;
      *out_arena_bytes = plan->arena_bytes();
    });
  };
  table.plan_run = [](void* plan, const tn_run* run, void*) {
    return guarded([&] { object<Plan>(plan).run(*run); });
  };
  table.plan_profile = [](void* plan, const tn_run* run, void*, double* out_seconds) {
    return guarded([&] { object<Plan>(plan).run(*run, out_seconds); });
  };
  table.plan_destroy = destroy<Plan>;
  table.plan_group = [](void* plan, uint32_t index, tn_group_info* out_info) {
    return object<Plan>(plan).schedule().describe_group(index, out_info);
  };
}

void add_memory(tn_plugin& table) {
  table.allocate = [](void*, tn_memory_kind kind, uint64_t bytes, void*, void** out_memory,
                      void** out_address) {
    return guarded([&] {
      if (kind != TN_MEMORY_DEVICE && kind != TN_MEMORY_PINNED) {
        fail(TN_UNSUPPORTED, "cpu: unknown kind of memory ", kind);
      }
      auto* memory = new Memory(bytes);
      *out_memory = memory;
      *out_address = memory->data();
    });
  };
  table.deallocate = [](void*, void* memory, void*) { destroy<Memory>(memory); };
  table.copy = [](void* device, tn_copy_kind, void* to, const void* from, uint64_t bytes, void*) {
    return guarded([&] { copy_bytes(object<Device>(device).pool, to, from, bytes); });
  };
  table.fill = [](void*, void* to, uint8_t byte, uint64_t bytes, void*) -> tn_status {
    std::memset(to, byte, bytes);
    return TN_OK;
  };
}

void add_constants(tn_plugin& table) {
  table.constant_create = [](void* device, tn_type type, uint32_t rank, const int64_t* shape,
                             const void* data, void** out_constant) {
    return guarded([&] {
      *out_constant = new Constant(object<Device>(device).pool, type, {shape, rank}, data);
    });
  };
  table.constant_read = [](void* constant, void* data) {
    return guarded([&] { object<Constant>(constant).read(data); });
  };
  table.constant_destroy = destroy<Constant>;
}

const tn_plugin* open_backend() {
  auto* backend = new Backend;
  tn_plugin& table = backend->table;
  table = {sizeof table, TN_ABI_VERSION, "cpu", TENON_VERSION, backend, destroy<Backend>};
  add_devices(table);
  add_plans(table);
  add_memory(table);
  add_constants(table);
  return &table;
}

}  // namespace
}  // namespace tenon::cpu

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  if (const tn_status status = tenon::sdk::accept_host(host); status != TN_OK) return status;
  return tenon::sdk::guarded([&] { *out_plugin = tenon::cpu::open_backend(); });
}
