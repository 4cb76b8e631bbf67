// One candidate for a plugin, which is also its line of the load report.
#pragma once

#include <tenon/plugin.h>

#include <deque>
#include <string>

#include "core/base/boundary.h"

namespace tenon::core {

class Backend;

// A device as it is listed. Handles that open it with different options share its memory.
struct Hardware {
  const Backend* backend = nullptr;
  uint32_t index = 0;
  std::string id, name, cannot_plan;
  tn_device_info info{};

  bool host_memory() const { return (info.flags & TN_DEVICE_HOST_MEMORY) != 0; }
};

class Backend {
 public:
  // Opens the plugin, but does not start it. A failure becomes `problem`.
  explicit Backend(std::string file);
  Backend(std::string entry, Outcome failure);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  bool waiting() const { return !started && problem.status == TN_OK; }
  bool has_table() const { return plugin.close != nullptr; }

  // Lists the devices, which is when a plugin starts its driver.
  void start();
  void refuse(Outcome failure);

  std::string path, name, version;
  tn_plugin plugin{};
  bool started = false;
  Outcome problem;
  std::deque<Hardware> hardware;

 private:
  void list_hardware();
};

// The table that every plugin gets.
const tn_host& host_table();

}  // namespace tenon::core
