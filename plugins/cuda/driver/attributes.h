// The driver's attributes by their names in lower case, such as "warp_size" and "num_regs".
#pragma once

#include <cuda.h>

#include <string_view>

namespace tenon::cuda {

// Both throw TN_NOT_FOUND for an unknown name.
CUdevice_attribute find_device_attribute(std::string_view name);
CUfunction_attribute find_kernel_attribute(std::string_view name);

// Null past the last.
const char* device_attribute_name(size_t position);

}  // namespace tenon::cuda
