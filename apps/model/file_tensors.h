// Tensors of a file, checked against what a model expects of them.
#pragma once

#include <tenon/formats.hpp>

#include <string>
#include <vector>

namespace tenon::model {

// Throws tn::Error unless the tensor is there, with this shape and a float or quantised type.
tn::FileTensor checked_tensor(const tn::File& file, const std::string& name,
                              const tn::Shape& shape);

// The same for an F32 vector, whose elements must be finite.
std::vector<float> read_vector(const tn::File& file, const std::string& name, int64_t size);

}  // namespace tenon::model
