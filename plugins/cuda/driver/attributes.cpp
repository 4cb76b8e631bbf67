#include "plugins/cuda/driver/attributes.h"

#include <span>

#include "common/error.h"

namespace tenon::cuda {
namespace {

struct NamedAttribute {
  const char* name;
  int code;
};

// The build makes these lists from cuda.h.
constexpr NamedAttribute device_attributes[] = {
#include "device_attributes.inc"
};
constexpr NamedAttribute kernel_attributes[] = {
#include "kernel_attributes.inc"
};

int find_attribute(std::span<const NamedAttribute> attributes, std::string_view name,
                   const char* prefix) {
  for (const NamedAttribute& attribute : attributes) {
    if (name == attribute.name) return attribute.code;
  }
  fail(TN_NOT_FOUND, "cuda: no attribute is named '", name, "'; the names are those of ", prefix,
       "* in lower case, such as ", attributes.front().name);
}

}  // namespace

CUdevice_attribute find_device_attribute(std::string_view name) {
  return CUdevice_attribute(find_attribute(device_attributes, name, "CU_DEVICE_ATTRIBUTE_"));
}

CUfunction_attribute find_kernel_attribute(std::string_view name) {
  return CUfunction_attribute(find_attribute(kernel_attributes, name, "CU_FUNC_ATTRIBUTE_"));
}

const char* device_attribute_name(size_t position) {
  return position < std::size(device_attributes) ? device_attributes[position].name : nullptr;
}

}  // namespace tenon::cuda
