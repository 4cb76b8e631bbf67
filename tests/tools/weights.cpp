#include "tests/tools/weights.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "common/types.h"

namespace tenon::test {
namespace {

float element_of(const tn::FileTensor& tensor, int64_t i) {
  if (tensor.type == TN_F32) return static_cast<const float*>(tensor.data)[i];
  if (tensor.type == TN_F16) return from_f16(static_cast<const u16*>(tensor.data)[i]);
  if (tensor.type == TN_BF16) return from_bf16(static_cast<const u16*>(tensor.data)[i]);
  return visit_format(tensor.type, [&]<class F>(F /*format*/) {
    const u8* block = static_cast<const u8*>(tensor.data) + i / F::size * blocks::block_bytes<F>;
    return blocks::value_of<F>(blocks::read_header<F>(block), i % F::size,
                               blocks::read_code<F>(block, i % F::size));
  });
}

}  // namespace

Array decoded(const std::string& path, const std::string& tensor) {
  const tn::File file(path);
  const tn::FileTensor found = file.tensor(tensor);
  Array array{{found.dims().begin(), found.dims().end()}, std::vector<double>(found.elements())};
  for (size_t i = 0; i < array.values.size(); ++i)
    array.values[i] = element_of(found, static_cast<int64_t>(i));
  return array;
}

std::string type_in(const std::string& path, const std::string& tensor) {
  return tn::File(path).tensor(tensor).type_name;
}

std::string stored(const std::string& path, const std::string& tensor) {
  return bytes_in(tn::File(path).tensor(tensor));
}

void write_safetensors(const std::string& path, const Arrays& tensors) {
  nlohmann::json header;
  std::string data;
  for (const auto& [name, array] : tensors) {
    const size_t start = data.size();
    for (const double value : array.values) data += packed(static_cast<float>(value));
    header[name] = {
        {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {start, data.size()}}};
  }
  std::string text = header.dump();
  text.resize(text.size() | 1, ' ');
  write_bytes(path, safetensors(text, data));
}

Array transposed(const Array& matrix) {
  Array result{{matrix.shape[1], matrix.shape[0]}, {}};
  for (int64_t column = 0; column < matrix.shape[1]; ++column) {
    for (int64_t row = 0; row < matrix.shape[0]; ++row)
      result.values.push_back(matrix.values[row * matrix.shape[1] + column]);
  }
  return result;
}

Array in_halves(const Array& array, int64_t head_size) {
  const int64_t length = std::ssize(array.values) / array.shape[0];
  Array result{array.shape, {}};
  for (int64_t head = 0; head < array.shape[0]; head += head_size) {
    for (const int64_t parity : {0, 1}) {
      for (int64_t row = head + parity; row < head + head_size; row += 2) {
        const auto start = array.values.begin() + row * length;
        result.values.insert(result.values.end(), start, start + length);
      }
    }
  }
  return result;
}

Array plus_product(Array base, double scale, const Array& b, const Array& a) {
  const int64_t rank = b.shape.back();
  const int64_t columns = base.shape.back();
  const int64_t rows = base.shape.end()[-2];
  for (int64_t i = 0; i < std::ssize(base.values); ++i) {
    const int64_t row = i / columns;
    for (int64_t k = 0; k < rank; ++k) {
      base.values[i] += scale * b.values[row * rank + k] *
                        a.values[(row / rows * rank + k) * columns + i % columns];
    }
  }
  return base;
}

double error_between(const Array& actual, const Array& expected,
                     const std::vector<double>& importance) {
  if (actual.shape != expected.shape) return INFINITY;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < actual.values.size(); ++i) {
    error += importance[i % importance.size()] * std::pow(actual.values[i] - expected.values[i], 2);
    size += importance[i % importance.size()] * std::pow(expected.values[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace tenon::test
