#include "plugins/cuda/driver/nvml.h"

#include "common/error.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {
namespace {

// Some toolkits lack nvml.h, so what is needed of it is declared here. A result of 0 is success.
struct Nvml {
  using Handle = void*;
  struct Memory {
    unsigned version = sizeof(Memory) | 2U << 24;
    unsigned long long total = 0, reserved = 0, free = 0, used = 0;
  };
  struct Load {
    unsigned gpu = 0, memory = 0;
  };
  static constexpr int gpu_sensor = 0, sm_clock = 1, memory_clock = 2;

  Nvml() {
    const Library library("NVML", {"libnvidia-ml.so.1"}, "it comes with the NVIDIA driver");
    int (*init)() = nullptr;
    library.bind(init, "nvmlInit_v2");
    library.bind(error_text, "nvmlErrorString");
    library.bind(find, "nvmlDeviceGetHandleByUUID");
    library.bind(parent, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
    library.bind(memory, "nvmlDeviceGetMemoryInfo_v2");
    library.bind(load, "nvmlDeviceGetUtilizationRates");
    library.bind(temperature, "nvmlDeviceGetTemperature");
    library.bind(power, "nvmlDeviceGetPowerUsage");
    library.bind(power_limit, "nvmlDeviceGetEnforcedPowerLimit");
    library.bind(clock, "nvmlDeviceGetClockInfo");
    library.bind(driver_version, "nvmlSystemGetDriverVersion");
    if (const int result = init()) fail(TN_UNAVAILABLE, "NVML cannot start: ", error_text(result));
  }

  const char* (*error_text)(int) = nullptr;
  int (*find)(const char*, Handle*) = nullptr;
  int (*parent)(Handle, Handle*) = nullptr;
  int (*memory)(Handle, Memory*) = nullptr;
  int (*load)(Handle, Load*) = nullptr;
  int (*temperature)(Handle, int, unsigned*) = nullptr;
  int (*power)(Handle, unsigned*) = nullptr;
  int (*power_limit)(Handle, unsigned*) = nullptr;
  int (*clock)(Handle, int, unsigned*) = nullptr;
  int (*driver_version)(char*, unsigned) = nullptr;
};

}  // namespace

tn_cuda_gpu_status read_gpu_status(const std::string& uuid) {
  const Nvml& nvml = opened<Nvml>();
  Nvml::Handle instance = nullptr;
  const bool whole = nvml.find(("GPU-" + uuid).c_str(), &instance) == 0;
  if (!whole && nvml.find(("MIG-" + uuid).c_str(), &instance) != 0) {
    fail(TN_UNAVAILABLE, "NVML knows no GPU with the UUID ", uuid);
  }
  // A MIG instance has memory of its own, and the sensors of its card.
  Nvml::Handle card = instance;
  if (!whole) nvml.parent(instance, &card);
  const auto sense = [&](auto read, auto... which) {
    unsigned value = 0;
    return read(card, which..., &value) == 0 ? static_cast<int32_t>(value) : -1;
  };

  tn_cuda_gpu_status status{
      sizeof status, sense(nvml.temperature, Nvml::gpu_sensor), -1, -1, -1, -1, -1};
  if (Nvml::Memory memory; nvml.memory(instance, &memory) == 0) {
    status.total_bytes = static_cast<int64_t>(memory.total);
    status.used_bytes = static_cast<int64_t>(memory.used);
    status.free_bytes = static_cast<int64_t>(memory.free);
  }
  if (Nvml::Load load; nvml.load(instance, &load) == 0) {
    status.busy_percent = static_cast<int32_t>(load.gpu);
    status.memory_busy_percent = static_cast<int32_t>(load.memory);
  }
  status.milliwatts = sense(nvml.power);
  status.limit_milliwatts = sense(nvml.power_limit);
  status.sm_megahertz = sense(nvml.clock, Nvml::sm_clock);
  status.memory_megahertz = sense(nvml.clock, Nvml::memory_clock);
  nvml.driver_version(status.driver_version, sizeof status.driver_version);
  return status;
}

}  // namespace tenon::cuda
