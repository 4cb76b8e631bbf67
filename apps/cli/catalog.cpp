#include "apps/cli/catalog.h"

#include <algorithm>

namespace tenon::cli {

const std::vector<Listing>& sorted_commands() {
  std::sort(commands().begin(), commands().end(),
            [](const Listing& a, const Listing& b) { return a.name < b.name; });
  return commands();
}

const Listing* find_command(const std::string& name) {
  for (const Listing& listing : commands()) {
    if (listing.name == name) return &listing;
  }
  return nullptr;
}

void declare_shared(Options& options, Context& context) {
  options.add("--device", context.device_id, "cpu, cuda:0, ... (default: the best one)")
      .value("ID")
      .suggest = device_ids;
  options.add("--device-options", context.device_options, "The device's own settings")
      .value("KEY=VALUE,...");
  options.add("-t,--threads", context.threads, "CPU threads (default: one for each allowed core)")
      .range(1);
  options.flag("--verbose", context.verbose, "Show the libraries' log on stderr");
}

void declare_own(Options& options, Context& context, const Listing& listing) {
  listing.command->declare(options);
  if (listing.reports == Reports::yes) {
    options.flag("--json", context.json, "Print the result as JSON");
  }
}

}  // namespace tenon::cli
