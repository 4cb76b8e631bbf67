// The example plugin with a quirk, which its file's name chooses: libtenon-QUIRK.so.
#include <dlfcn.h>
#include <tenon/plugin.h>

#include <stdexcept>
#include <string>

namespace {

const tn_host* odd_host;

std::string quirk() {
  Dl_info info{};
  dladdr(&odd_host, &info);
  const std::string path = info.dli_fname;
  const size_t start = path.rfind("libtenon-") + 9;
  return path.substr(start, path.size() - 3 - start);
}

struct {
  tn_plugin table;
  void* later_functions[4];
} odd;

std::string odd_name;

}  // namespace

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  odd_host = host;
  odd_name = quirk();
  if (odd_name == "fails") return host->fail(TN_UNAVAILABLE, "no licence");
  if (odd_name == "silent") return TN_DEVICE_ERROR;
  if (odd_name == "throws") throw std::runtime_error("a tantrum");
  if (odd_name == "no-table") return TN_OK;

  tn_plugin& table = odd.table;
  *out_plugin = &table;
  table = {sizeof table, TN_ABI_VERSION};
  if (odd_name == "major") table.abi_version += 65536;
  if (odd_name == "short") table.size = 16;
  if (odd_name == "major" || odd_name == "short") return TN_OK;

  const tn_plugin* example = nullptr;
  void* open = dlsym(dlopen(EXAMPLE_PLUGIN, RTLD_NOW), "tn_plugin_open");
  reinterpret_cast<decltype(&tn_plugin_open)>(open)(host, &example);
  table = *example;
  table.name = odd_name == "bad-name" ? "Bad:Name" : odd_name.c_str();
  table.extension = [](void*, const char*) -> const void* { return &odd; };
  if (odd_name == "later") {
    table.size = sizeof odd;
    table.abi_version += 7;
    for (void*& function : odd.later_functions) function = &odd;
  }
  if (odd_name == "no-run") table.plan_run = nullptr;
  if (odd_name == "half-set") table.stream_destroy = [](void*) {};
  if (odd_name == "no-driver") {
    table.device_count = [](void*, uint32_t*) {
      return odd_host->fail(TN_UNAVAILABLE, "the driver is too old");
    };
  }
  if (odd_name == "throws-late") {
    table.device_count = [](void*, uint32_t*) -> tn_status { throw 1; };
  }
  if (odd_name == "no-compiler") {
    table.device_describe = [](void*, uint32_t, tn_device_info* info) -> tn_status {
      info->rank = 1000;
      info->cannot_plan = "its compiler is missing";
      return TN_OK;
    };
  }
  return TN_OK;
}
