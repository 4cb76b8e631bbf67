// Judges a backend's result by the reference's.
#pragma once

#include <string>

#include "apps/conform/reference/array.h"

namespace tenon::conform {

enum class Judge {
  whole,  // by the L2 error, and by each element's error beside the size of its row
  each    // each element by its own size, for values that span many orders of magnitude
};

// Empty if `got` is right. Else the error, and the first wrong element with both its values.
std::string find_mismatch(const Array& expected, const Values& got, Judge judge);

}  // namespace tenon::conform
