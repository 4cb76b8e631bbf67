// The registry. A backend starts only when something asks for it, so that an app that opens the CPU
// never starts a GPU's driver.
#pragma once

#include <vector>

#include "core/base/object.h"
#include "core/devices/backend.h"

struct tn_runtime : tenon::core::Counted<tn_runtime> {
 public:
  using Backend = tenon::core::Backend;
  using Hardware = tenon::core::Hardware;

  explicit tn_runtime(const std::vector<std::string>& search);

  // `runtime`, or for NULL the default one.
  static tn_runtime& or_default(tn_runtime* runtime);

  void load_plugin(const std::string& path);
  std::vector<const Backend*> report();
  std::vector<const Hardware*> hardware();
  const void* extension(const std::string& backend, const char* name);

  // A NULL id asks for the best device.
  tenon::core::Ref<tn_device> open(const char* id, const std::string& options);
  void forget(const tn_device* device);

  std::vector<std::string> directories;

 private:
  void start(const std::string& name);
  const Hardware& find(std::string id);
  const Hardware& best();
  std::string what_was_found();

  std::deque<Backend> backends_;
  std::vector<tn_device*> open_devices_;
};
