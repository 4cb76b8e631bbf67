// The cases of a suite, and ways to choose among them.
#pragma once

#include "apps/conform/cases/scenario.h"

namespace tenon::conform {

struct Case {
  const Scenario* scenario;
  std::string run;
  std::string name;  // "family/scenario/run"
};

// Patterns are parts of a name, in which * stands for any text and a leading ^ for the start.
struct Selection {
  std::vector<std::string> filters;   // a case must match one, if there are any,
  std::vector<std::string> excludes;  // and none of these
  std::optional<size_t> sample;       // at most this many, spread evenly over the families
};

std::vector<Case> select_cases(const std::vector<Scenario>& scenarios, const Selection& selection);

}  // namespace tenon::conform
