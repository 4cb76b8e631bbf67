// Where plugins are looked for.
#pragma once

#include <string>
#include <vector>

namespace tenon::loader {

// Those in TENON_PLUGIN_PATH, then the one beside the core library.
std::vector<std::string> default_directories();

// The path with links resolved, or as it is if it leads nowhere.
std::string absolute_path(const std::string& path);

// The paths of the directory's libtenon-*.so, sorted. Throws if it cannot be read.
std::vector<std::string> list_plugins(const std::string& directory);

}  // namespace tenon::loader
