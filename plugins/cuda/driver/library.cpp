#include "plugins/cuda/driver/library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/error.h"
#include "plugins/cuda/driver/driver.h"

namespace tenon::cuda {

namespace {

// Where a toolkit may be, best first.
std::vector<std::string> toolkit_roots() {
  std::vector<std::string> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* root = secure_getenv(variable);
    if (root != nullptr && root[0] == '/') roots.emplace_back(root);
  }
  roots.insert(roots.end(), {"/usr/local/cuda", TENON_CUDA_TOOLKIT});
  return roots;
}

}  // namespace

Library::Library(std::string_view title, const std::vector<std::string>& files,
                 std::string_view remedy) {
  std::vector<std::string> candidates = files;
  for (const std::string& root : toolkit_roots()) {
    for (const char* folder : {"/lib64/", "/lib/", "/nvvm/lib64/"}) {
      for (const std::string& file : files) {
        std::string path = root + folder + file;
        if (access(path.c_str(), F_OK) == 0) candidates.push_back(std::move(path));
      }
    }
  }
  std::string cause;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    const char* error = dlerror();
    if (cause.empty() || candidate[0] == '/') cause = error;
  }
  if (handle_ == nullptr) fail(TN_UNAVAILABLE, "cannot load ", title, " (", cause, "); ", remedy);
  const link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  path_ = map->l_name;
}

Library Library::of_toolkit(std::string_view title, std::string_view stem) {
  // What a toolkit of a later major version builds does not run on this driver.
  const int driver_major = usable_driver_version() / 1000;
  std::vector<std::string> files;
  for (const int major : {13, 12}) {
    if (driver_major == 0 || major <= driver_major)
      files.push_back(cat("lib", stem, ".so.", major));
  }
  return {title, files,
          cat("install the CUDA Toolkit ", driver_major == 12 ? "12" : "12 or 13",
              ", or name its folder in CUDA_HOME")};
}

std::string Library::identity() const {
  struct stat status {};
  stat(path_.c_str(), &status);
  return cat(path_.substr(path_.rfind('/') + 1), " ", status.st_size);
}

std::string Library::find_in_toolkit(std::string_view relative_path) const {
  std::vector<std::string> roots = toolkit_roots();
  const std::string folder = path_.substr(0, path_.rfind('/'));
  roots.insert(roots.begin(), {folder + "/..", folder + "/../.."});
  for (const std::string& root : roots) {
    std::string path = cat(root, "/", relative_path);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    fail(TN_UNAVAILABLE, path_, " is too old: it lacks ", name, "; Tenon needs CUDA 12.4 or later");
  }
  return address;
}

}  // namespace tenon::cuda
