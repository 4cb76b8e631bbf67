// Adapters as the PEFT library saves them.
#pragma once

#include "apps/tools/weights/adapter.h"

namespace tenon::tools {

// The weights of a PEFT folder, or `path` itself if that is a file.
std::string adapter_weights_path(const std::string& path);
std::string peft_config_path(const tn::File& weights);

std::map<std::string, Adapter::Change> read_peft(const tn::File& weights, const tn::File& base);

}  // namespace tenon::tools
