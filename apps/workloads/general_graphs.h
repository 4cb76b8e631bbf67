// `tenon bench --graphs`: graphs that are no language model.
#pragma once

#include <string>
#include <vector>

#include "apps/cli/context.h"

namespace tenon::workloads {

// Times the graphs with these names, or all if there are none, and prints a table or JSON.
void bench_graphs(cli::Context& context, const std::vector<std::string>& names);

}  // namespace tenon::workloads
