// `tenon devices`: what can compute here, and why the rest cannot. It opens no device.
#include <fmt/core.h>
#include <tenon/cuda.hpp>

#include "apps/cli/command.h"
#include "apps/cli/json.h"

namespace tenon::cli {
namespace {

std::string gibibytes(uint64_t bytes) {
  return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / (1 << 30));
}

// Facts about a device, as both lines and JSON.
class Details {
 public:
  explicit Details(Json& json) : json_(json) {}

  void add(const char* key, const char* label, const Json& value, const std::string& shown) {
    json_.set(key, value);
    lines += fmt::format("    {:<16}{}\n", label, shown);
  }
  void add_text(const char* key, const char* label, const std::string& text) {
    add(key, label, text, text);
  }

  // Leaves out a reading that the GPU lacks.
  void add_reading(const char* key, const char* label, int64_t value, const char* unit,
                   double step = 1) {
    if (value >= 0)
      add(key, label, value, fmt::format("{:.0f} {}", static_cast<double>(value) / step, unit));
  }

  std::string lines;

 private:
  Json& json_;
};

void add_readings(const tn_cuda_gpu_status& now, Details& details) {
  details.add_text("driver_version", "driver", now.driver_version);
  details.add_reading("used_bytes", "memory used", now.used_bytes, "MiB", 1 << 20);
  details.add_reading("free_bytes", "memory free", now.free_bytes, "MiB", 1 << 20);
  details.add_reading("busy_percent", "load", now.busy_percent, "%");
  details.add_reading("memory_busy_percent", "memory load", now.memory_busy_percent, "%");
  details.add_reading("celsius", "temperature", now.celsius, "C");
  details.add_reading("milliwatts", "power", now.milliwatts, "W", 1000);
  details.add_reading("limit_milliwatts", "power limit", now.limit_milliwatts, "W", 1000);
  details.add_reading("sm_megahertz", "SM clock", now.sm_megahertz, "MHz");
  details.add_reading("memory_megahertz", "memory clock", now.memory_megahertz, "MHz");
}

std::string describe_gpu(const tn::cuda::Gpu& gpu, Json& json) {
  Details details(json);
  const tn_cuda_gpu_info info = gpu.info();
  details.add_text("arch", "architecture", info.arch);
  details.add_reading("sm_count", "multiprocessors", gpu.attribute("multiprocessor_count"), "SMs");
  details.add_text("uuid", "UUID", info.uuid);
  details.add_text("pci_bus_id", "PCI bus", info.pci_bus_id);
  details.add_text("cuda_version", "CUDA",
                   fmt::format("{}.{}", info.cuda_version / 1000, info.cuda_version % 1000 / 10));
  try {
    add_readings(gpu.monitor(), details);
  } catch (const tn::Error& error) {
    details.add_text("cannot_monitor", "no readings", error.what());
  }
  Json attributes = Json::object();
  for (const std::string& name : tn::cuda::Gpu::attribute_names()) {
    int64_t value = 0;
    if (tn_cuda_gpu_attribute(nullptr, gpu.index(), name.c_str(), &value) == TN_OK)
      attributes.set(name, value);
  }
  json.set("attributes", attributes);
  return details.lines;
}

class Devices : public Command {
  void declare(Options& options) override {
    options.flag("-v,--details", detailed_,
                 "Also show each GPU's identity, memory, load and clocks");
  }

  void run(Context& context) override {
    const tn::Runtime runtime;
    std::string text = "Devices\n";
    Json devices = Json::array();
    for (const tn_device_info& device : runtime.devices()) {
      Json json = Json::object({{"id", device.id},
                                {"backend", device.backend},
                                {"name", device.name},
                                {"memory_bytes", device.memory_bytes},
                                {"rank", device.rank},
                                {"cannot_plan", device.cannot_plan}});
      text += fmt::format("  {:<6}  {}{}\n", device.id, device.name,
                          device.memory_bytes == 0 ? "" : ", " + gibibytes(device.memory_bytes));
      if (*device.cannot_plan != 0)
        text += fmt::format("    cannot run plans: {}\n", device.cannot_plan);
      if ((detailed_ || context.verbose) && std::string_view(device.id).starts_with("cuda:")) {
        text += describe_gpu(tn::cuda::Gpu(parse_number<uint32_t>(device.id + 5)), json);
      }
      devices.push(json);
    }
    if (runtime.devices().empty()) text += "  none\n";

    text += "Plugins\n";
    Json plugins = Json::array();
    for (const tn_plugin_report& plugin : runtime.plugins()) {
      plugins.push(Json::object({{"path", plugin.path},
                                 {"backend", plugin.backend},
                                 {"version", plugin.version},
                                 {"loaded", plugin.loaded != 0},
                                 {"reason", plugin.reason}}));
      text += fmt::format("  {}\n    {}\n", plugin.path,
                          plugin.loaded != 0
                              ? fmt::format("loaded: {} {}", plugin.backend, plugin.version)
                              : fmt::format("not loaded: {}", plugin.reason));
    }
    if (runtime.plugins().empty()) text += "  none\n";
    text += "Searched\n";
    for (const std::string& directory : runtime.directories())
      text += fmt::format("  {}\n", directory);

    if (context.json) {
      Json::object(
          {{"devices", devices}, {"plugins", plugins}, {"directories", runtime.directories()}})
          .print();
    } else {
      fmt::print("{}", text);
    }
  }

  bool detailed_ = false;
};

const Registration<Devices> devices_command("devices",
                                            "List the devices, and the plugins behind them");

}  // namespace
}  // namespace tenon::cli
