// Finds the nodes that have equal values.
#pragma once

#include <tenon/plugin.h>

#include <vector>

namespace tenon::sdk {

// For each node, the index of the first one that has its value.
std::vector<uint32_t> find_identities(const tn_part& part);

}  // namespace tenon::sdk
