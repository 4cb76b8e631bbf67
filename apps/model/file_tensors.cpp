#include "apps/model/file_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "apps/model/failure.h"

namespace tenon::model {

tn::FileTensor checked_tensor(const tn::File& file, const std::string& name,
                              const tn::Shape& shape) {
  const tn::FileTensor tensor = file.tensor(name);
  if (!tn::is_float(tensor.type) && !tn::is_quantized(tensor.type)) {
    reject("{}: the tensor {} has the type {}, which Tenon cannot use as weights", file.path(),
           name, tensor.type_name);
  }
  if (!std::equal(shape.begin(), shape.end(), tensor.dims().begin(), tensor.dims().end())) {
    reject("{}: the tensor {} has the shape [{}], where the model needs [{}]", file.path(), name,
           fmt::join(tensor.dims(), ", "), fmt::join(shape, ", "));
  }
  return tensor;
}

std::vector<float> read_vector(const tn::File& file, const std::string& name, int64_t size) {
  const tn::FileTensor tensor = checked_tensor(file, name, {size});
  if (tensor.type != tn::f32) {
    reject("{}: the tensor {} is {}, and must be F32", file.path(), name, tensor.type_name);
  }
  std::vector<float> elements(size);
  std::memcpy(elements.data(), tensor.data, tensor.bytes);
  if (!std::all_of(elements.begin(), elements.end(), [](float x) { return std::isfinite(x); })) {
    reject("{}: the tensor {} holds NaN or infinity", file.path(), name);
  }
  return elements;
}

}  // namespace tenon::model
