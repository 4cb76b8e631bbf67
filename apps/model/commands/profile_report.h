// Where the time of a step goes.
#pragma once

#include <tenon/tenon.hpp>

namespace tenon::model {

struct StepProfile {
  std::string name;
  std::vector<tn::GroupProfile> groups;
};

// Sums up groups that do the same work, and sets each against limits that it measures on the spot.
void print_profile(const std::vector<StepProfile>& steps, bool json);

// In the JSON format of chrome://tracing and Perfetto, with the groups laid end to end.
void print_trace(const std::vector<StepProfile>& steps);

}  // namespace tenon::model
