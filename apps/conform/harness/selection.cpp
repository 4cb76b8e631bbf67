#include "apps/conform/harness/selection.h"

#include <fnmatch.h>

#include <algorithm>

namespace tenon::conform {
namespace {

bool matches_any(const std::string& name, const std::vector<std::string>& patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    const bool anchored = pattern.starts_with('^');
    std::string glob = anchored ? "" : "*";
    for (const char letter : pattern.substr(anchored ? 1 : 0)) {
      if (letter != '*') glob += '\\';  // names are full of brackets
      glob += letter;
    }
    return fnmatch((glob + "*").c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<Case> spread(const std::vector<Case>& cases, size_t count) {
  struct Share {
    size_t size = 0, quota = 0, seen = 0;
  };
  std::map<std::string, Share> families;
  for (const Case& each : cases) ++families[each.scenario->family].size;
  for (size_t left = std::min(count, cases.size()); left > 0;) {
    for (auto& family : families) {
      if (left == 0 || family.second.quota == family.second.size) continue;
      ++family.second.quota;
      --left;
    }
  }
  std::vector<Case> chosen;
  for (const Case& each : cases) {
    Share& share = families[each.scenario->family];
    const size_t before = share.seen++ * share.quota / share.size;
    if (share.seen * share.quota / share.size > before) chosen.push_back(each);
  }
  return chosen;
}

}  // namespace

std::vector<Case> select_cases(const std::vector<Scenario>& scenarios, const Selection& selection) {
  std::vector<Case> cases;
  for (const Scenario& scenario : scenarios) {
    for (const std::string& run : scenario.runs) {
      const std::string name =
          scenario.family + "/" + scenario.name + (run.empty() ? "" : "/" + run);
      if (!selection.filters.empty() && !matches_any(name, selection.filters)) continue;
      if (!matches_any(name, selection.excludes)) cases.push_back({&scenario, run, name});
    }
  }
  return selection.sample ? spread(cases, *selection.sample) : cases;
}

}  // namespace tenon::conform
