#include "core/devices/runtime.h"

#include "core/devices/device.h"
#include "loader/search.h"

using namespace tenon;
using namespace tenon::core;

tn_runtime::tn_runtime(const std::vector<std::string>& search) {
  for (const std::string& entry : search) {
    const std::string directory = loader::absolute_path(entry);
    if (std::ranges::find(directories, directory) != directories.end()) continue;
    directories.push_back(directory);
    std::vector<std::string> files;
    const Outcome listed = attempt([&] { files = loader::list_plugins(directory); });
    if (listed.status != TN_OK) backends_.emplace_back(directory, listed);
    for (const std::string& file : files) backends_.emplace_back(file);
  }
}

tn_runtime& tn_runtime::or_default(tn_runtime* runtime) {
  if (runtime != nullptr) return *runtime;
  const std::lock_guard lock(tenon::core::runtime_mutex);
  // Never destroyed: the app's static objects may outlive it, and no driver call is safe at exit.
  static auto* const default_runtime = new tn_runtime(loader::default_directories());
  return *default_runtime;
}

// Starts the first working backend of this name; those after it are shadowed.
void tn_runtime::start(const std::string& name) {
  const Backend* winner = nullptr;
  for (Backend& backend : backends_) {
    if (backend.name != name) continue;
    if (backend.waiting() && winner != nullptr) {
      backend.refuse({TN_INVALID_ARGUMENT, cat("it is shadowed by ", winner->path,
                                               ", which also has the backend '", name, "'")});
    }
    if (backend.waiting()) backend.start();
    if (backend.started) winner = &backend;
  }
}

void tn_runtime::load_plugin(const std::string& path) {
  const std::lock_guard lock(tenon::core::runtime_mutex);
  const Backend& backend = backends_.emplace_back(loader::absolute_path(path));
  start(backend.name);
  if (!backend.started) fail(backend.problem.status, backend.path, ": ", backend.problem.message);
}

std::vector<const Backend*> tn_runtime::report() {
  const std::lock_guard lock(tenon::core::runtime_mutex);
  std::vector<const Backend*> all;
  for (const Backend& backend : backends_) {
    if (backend.waiting()) start(backend.name);
    all.push_back(&backend);
  }
  return all;
}

std::vector<const Hardware*> tn_runtime::hardware() {
  std::vector<const Hardware*> all;
  for (const Backend* backend : report()) {
    for (const Hardware& device : backend->hardware) all.push_back(&device);
  }
  return all;
}

std::string tn_runtime::what_was_found() {
  std::string text;
  for (const Hardware* device : hardware()) {
    text += cat("\n  found ", device->id);
    if (!device->cannot_plan.empty()) text += ", which cannot run plans: " + device->cannot_plan;
  }
  for (const Backend* backend : report()) {
    if (!backend->started)
      text += cat("\n  passed over ", backend->path, ": ", backend->problem.message);
  }
  for (const std::string& directory : directories) text += "\n  searched " + directory;
  return text;
}

const Hardware& tn_runtime::find(std::string id) {
  for (char& letter : id) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  const std::string name = id.substr(0, id.find(':'));
  start(name);
  const Backend* failed = nullptr;
  for (const Backend& backend : backends_) {
    if (backend.name != name || name.empty()) continue;
    if (!backend.started) {
      if (failed == nullptr) failed = &backend;
      continue;
    }
    for (const Hardware& device : backend.hardware) {
      if (id == name || id == cat(name, ':', device.index)) return device;
    }
    fail(TN_NOT_FOUND, "there is no device '", id, "'", what_was_found());
  }
  if (failed != nullptr) {
    fail(TN_UNAVAILABLE, "device '", id, "' is unavailable: ", failed->problem.message);
  }
  fail(TN_NOT_FOUND, "no plugin has the device '", id, "'", what_was_found());
}

const Hardware& tn_runtime::best() {
  const Hardware* winner = nullptr;
  for (const Hardware* device : hardware()) {
    if (!device->cannot_plan.empty()) continue;
    if (winner == nullptr || device->info.rank > winner->info.rank) winner = device;
  }
  if (winner == nullptr) {
    fail(TN_NOT_FOUND,
         "no device can run plans; install a plugin, or name its directory in "
         "TENON_PLUGIN_PATH",
         what_was_found());
  }
  return *winner;
}

const void* tn_runtime::extension(const std::string& backend, const char* name) {
  const std::lock_guard lock(tenon::core::runtime_mutex);
  const auto named = [&](const Backend& one) { return one.has_table() && one.name == backend; };
  // A compiler needs no driver, so one is started only to choose between namesakes.
  if (std::ranges::count_if(backends_, named) > 1) start(backend);
  const Backend* chosen = nullptr;
  for (const Backend& candidate : backends_) {
    if (named(candidate) && (chosen == nullptr || candidate.started)) chosen = &candidate;
  }
  if (chosen == nullptr) {
    fail(TN_NOT_FOUND, "no plugin has the backend '", backend, "'", what_was_found());
  }
  return find_extension(*chosen, name);
}

Ref<tn_device> tn_runtime::open(const char* id, const std::string& options) {
  const std::lock_guard lock(tenon::core::runtime_mutex);
  const Hardware& wanted = id != nullptr ? find(id) : best();
  for (tn_device* device : open_devices_) {
    if (&device->hardware == &wanted && device->options == options && !device->origin.inherited() &&
        device->try_retain()) {
      return Ref<tn_device>::adopt(device);
    }
  }
  Ref<tn_device> device = make<tn_device>(*this, wanted, options);
  device->open();
  open_devices_.push_back(device.get());
  return device;
}

void tn_runtime::forget(const tn_device* device) {
  const std::lock_guard lock(tenon::core::runtime_mutex);
  std::erase(open_devices_, device);
}

namespace {

template <class Item>
const Item& listed_item(const std::vector<const Item*>& items, uint32_t index) {
  if (index >= items.size()) {
    fail(TN_NOT_FOUND, "there is no entry ", index, " in a list of ", items.size());
  }
  return *items[index];
}

}  // namespace

TN_DEFINE_OWNERSHIP(runtime)

tn_status tn_runtime_create(const tn_runtime_options* options, tn_runtime** out_runtime) {
  return api([&] {
    tn_runtime*& out = TN_GIVEN(out_runtime);
    const tn_runtime_options asked = read_request(options, "options");
    check_flags(asked.flags, TN_RUNTIME_NO_SEARCH);
    std::vector<std::string> search;
    for (const char* name : given_array(asked.directories, asked.directory_count, "directories")) {
      search.emplace_back(given_text(name, "a directory"));
    }
    if ((asked.flags & TN_RUNTIME_NO_SEARCH) == 0) {
      if (search.empty()) search = loader::default_directories();
    } else if (!search.empty()) {
      fail(TN_INVALID_ARGUMENT, "TN_RUNTIME_NO_SEARCH goes with no directories");
    }
    out = new tn_runtime(search);
  });
}

tn_status tn_runtime_load_plugin(tn_runtime* runtime, const char* path) {
  return api([&] { tn_runtime::or_default(runtime).load_plugin(given_text(path, "path")); });
}

tn_status tn_runtime_plugin_count(tn_runtime* runtime, uint32_t* out_count) {
  return api([&] { TN_GIVEN(out_count) = tn_runtime::or_default(runtime).report().size(); });
}

tn_status tn_runtime_plugin_report(tn_runtime* runtime, uint32_t index,
                                   tn_plugin_report* out_report) {
  return api([&] {
    const Backend& backend = listed_item(tn_runtime::or_default(runtime).report(), index);
    write_reply(out_report,
                {0, backend.started, backend.path.c_str(), backend.name.c_str(),
                 backend.version.c_str(), backend.problem.message.c_str()},
                "out_report");
  });
}

const char* tn_runtime_directory(tn_runtime* runtime, uint32_t index) {
  const char* directory = nullptr;
  api([&] {
    const std::vector<std::string>& searched = tn_runtime::or_default(runtime).directories;
    if (index < searched.size()) directory = searched[index].c_str();
  });
  return directory;
}

tn_status tn_runtime_device_count(tn_runtime* runtime, uint32_t* out_count) {
  return api([&] { TN_GIVEN(out_count) = tn_runtime::or_default(runtime).hardware().size(); });
}

tn_status tn_runtime_device_info(tn_runtime* runtime, uint32_t index, tn_device_info* out_info) {
  return api([&] {
    write_reply(out_info, listed_item(tn_runtime::or_default(runtime).hardware(), index).info,
                "out_info");
  });
}

tn_status tn_runtime_extension(tn_runtime* runtime, const char* backend, const char* name,
                               const void** out_table) {
  return api([&] {
    const void*& out = TN_GIVEN(out_table);
    out = tn_runtime::or_default(runtime).extension(given_text(backend, "backend"),
                                                    given_text(name, "name"));
  });
}
