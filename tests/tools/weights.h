// Weights as float64, read and written without the code under test.
#pragma once

#include "tests/formats/files.h"

namespace tenon::test {

using Arrays = std::map<std::string, Array>;

Array decoded(const std::string& path, const std::string& tensor);
std::string type_in(const std::string& path, const std::string& tensor);
std::string stored(const std::string& path, const std::string& tensor);

// F32, with the data at an odd offset, which the format allows.
void write_safetensors(const std::string& path, const Arrays& tensors);

Array transposed(const Array& matrix);

// Rows as Hugging Face keeps them: each head's even rows, then its odd ones.
Array in_halves(const Array& array, int64_t head_size);

// base + scale·b·a
Array plus_product(Array base, double scale, const Array& b, const Array& a);

// Relative, with each column's squared error weighed by `importance`.
double error_between(const Array& actual, const Array& expected,
                     const std::vector<double>& importance = {1});

}  // namespace tenon::test
