#include "loader/search.h"

#include <dirent.h>
#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "common/error.h"

namespace tenon::loader {
namespace {

char core_path[PATH_MAX];

// The dynamic linker's name for the core may be relative, so it is resolved at load, before the
// app can change its working directory.
[[gnu::constructor(101)]] void locate_core() {
  Dl_info info{};
  if (dladdr(core_path, &info) == 0 || realpath(info.dli_fname, core_path) == nullptr) {
    core_path[0] = 0;
  }
}

}  // namespace

std::vector<std::string> default_directories() {
  std::vector<std::string> directories;
  const char* variable = secure_getenv("TENON_PLUGIN_PATH");
  std::istringstream entries(variable != nullptr ? variable : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    // Unlike in PATH, an empty entry does not mean the working directory.
    if (!entry.empty()) directories.push_back(entry);
  }
  const std::string core = core_path;
  if (!core.empty())
    directories.push_back(core.substr(0, core.rfind('/') + 1) + TENON_PLUGIN_SUBDIR);
  return directories;
}

std::string absolute_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::vector<std::string> list_plugins(const std::string& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  if (!listing) {
    fail(TN_IO_ERROR, "cannot search this directory: ", std::generic_category().message(errno));
  }
  std::vector<std::string> paths;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string name = entry->d_name;
    if (name.starts_with("libtenon-") && name.ends_with(".so"))
      paths.push_back(directory + '/' + name);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace tenon::loader
