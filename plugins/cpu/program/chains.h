// Joins a sweep's elementwise float steps into chains.
#pragma once

#include "plugins/cpu/program/steps.h"

namespace tenon::cpu {

// Arguments and links refer to steps, by their numbers, both before and after.
Sweep chained(const Sweep& sweep);

}  // namespace tenon::cpu
