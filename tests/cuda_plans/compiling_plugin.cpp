// A backend that generates and compiles a graph's CUDA kernels, and runs nothing. It lets a machine
// without a GPU check that they compile, for the chip that the option `capability` names. With
// `dump=DIRECTORY` it also leaves each kernel's source and compiler log there.
#include <fstream>
#include <set>

#include "common/types.h"
#include "plugins/cuda/plan/build.h"
#include "plugins/cuda/plan/constant.h"
#include "plugins/sdk/host.h"

namespace tenon::cuda {
namespace {

struct Compiler {
  Chip chip;
  std::string dump;
};

void compile_part(const Compiler& compiler, const tn_part& part) {
  Blueprint blueprint(part, compiler.chip);
  for (const sdk::Storage& storage : blueprint.schedule.storages) {
    if (storage.role != sdk::Storage::Role::constant || !is_quantized(storage.type)) continue;
    for (const bool packs : {true, false})
      blueprint.kernels.push_back(repacking_kernel(storage.type, packs));
  }
  std::set<std::string_view> seen;
  std::vector<const Kernel*> distinct;
  for (const Kernel& kernel : blueprint.kernels) {
    if (seen.insert(kernel.source).second) distinct.push_back(&kernel);
  }
  const std::vector<Compiled> built = build_kernels(distinct, compiler.chip);
  for (size_t i = 0; i < built.size() && !compiler.dump.empty(); ++i) {
    const std::string path = cat(compiler.dump, '/', std::hash<std::string>()(distinct[i]->source));
    std::ofstream(path + ".cu") << distinct[i]->source << "/*\n" << built[i].log << "*/\n";
    std::ofstream(path + ".cubin") << built[i].code;
  }
}

tn_plugin make_table() {
  using sdk::guarded;
  tn_plugin table{sizeof table, TN_ABI_VERSION, "compiling", "1"};
  table.close = [](void*) {};
  table.device_count = [](void*, uint32_t* out_count) { return guarded([&] { *out_count = 1; }); };
  table.device_describe = [](void*, uint32_t, tn_device_info* out_info) {
    return guarded([&] {
      out_info->kind = TN_DEVICE_GPU;
      out_info->name = "NVRTC";
      out_info->flags = TN_DEVICE_HOST_MEMORY;
      if (const std::string reason = why_no_compiler(75); !reason.empty())
        fail(TN_UNAVAILABLE, reason);
    });
  };
  table.device_open = [](void*, uint32_t, const char* text, void** out_device) {
    return guarded([&] {
      const sdk::DeviceOptions options("compiling", text, {"capability", "dump", "tune"});
      Chip chip(static_cast<int>(options.integer("capability", 90, 75, 200)), 132,
                options.text("tune", ""));
      chip.has_blas = [] { return true; };
      *out_device = new Compiler{chip, options.text("dump", "")};
    });
  };
  table.device_close = [](void* device) { delete static_cast<Compiler*>(device); };
  table.supports = [](void*, const tn_node* node) {
    return guarded([&] { sdk::check_supported(*node); });
  };
  table.plan_create = [](void* device, const tn_part* part, void** out_plan,
                         uint64_t* out_arena_bytes) {
    *out_plan = device;
    *out_arena_bytes = 0;
    return guarded([&] { compile_part(*static_cast<Compiler*>(device), *part); });
  };
  table.plan_run = [](void*, const tn_run*, void*) { return tn_status{TN_OK}; };
  table.plan_destroy = [](void*) {};
  return table;
}

}  // namespace
}  // namespace tenon::cuda

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  static const tn_plugin table = tenon::cuda::make_table();
  *out_plugin = &table;
  return tenon::sdk::accept_host(host);
}
