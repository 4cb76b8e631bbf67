// The graph compiler's entries in the plugin's table.
#pragma once

#include <tenon/plugin.h>

namespace tenon::cuda {

void fill_plan_functions(tn_plugin& table);

}  // namespace tenon::cuda
