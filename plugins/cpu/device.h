// The CPU as an open device.
#pragma once

#include <string>
#include <string_view>

#include "plugins/cpu/kernels/kernels.h"
#include "plugins/cpu/threads/pool.h"

namespace tenon::sdk {
class DeviceOptions;
}

namespace tenon::cpu {

class Device {
 public:
  explicit Device(std::string_view options);

  int64_t property(std::string_view name) const;

  const Target& target;
  Pool pool;

 private:
  explicit Device(const sdk::DeviceOptions& options);
};

// Such as "AMD EPYC (avx512-vnni)".
std::string processor_name();

}  // namespace tenon::cpu
