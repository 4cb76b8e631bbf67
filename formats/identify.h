// Tells what a file is from its first bytes, whatever its name.
#pragma once

#include "formats/mapping.h"

namespace tenon::formats {

enum class Kind { gguf, safetensors, json };

// Refuses any other file, saying what it seems to be.
Kind identify(const Mapping& mapping);

}  // namespace tenon::formats
