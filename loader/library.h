// Opening a plugin and agreeing on a version.
#pragma once

#include <tenon/plugin.h>

#include <string>

namespace tenon::loader {

// A copy of the table of a new instance of the plugin, in which each required function is present
// and each optional set is whole or absent. Throws the reason why there is none. The library is
// never closed.
tn_plugin open_plugin(const std::string& path, const tn_host& host);

}  // namespace tenon::loader
