#include "apps/conform/harness/guarded_tensor.h"

#include <algorithm>
#include <cmath>

namespace tenon::conform {
namespace {

constexpr int64_t guard_bytes = 256;

// NaN in a float or in a block's scale. Integers get a value that is seldom a right result.
uint8_t poison_for(tn_type type) {
  return tn::is_float(type) || tn::is_quantized(type) ? 0xff : 0xa5;
}

}  // namespace

GuardedTensor::GuardedTensor(const tn::Device& device, tn_type type, const Sizes& shape,
                             Placement placement)
    : poison_(poison_for(type)), run_bytes_(tn::type_bytes(type, shape)) {
  const int64_t element = tn::block_bytes(type);
  const int64_t start = guard_bytes + (placement == Placement::aligned ? 0 : element);
  uint64_t extent = run_bytes_;
  run_starts_ = {start};
  Sizes strides;
  if (placement == Placement::strided && !tn::is_quantized(type)) {
    // Column-major, with a gap after each element.
    int64_t stride = 2;
    for (const int64_t size : shape) strides.push_back(std::exchange(stride, stride * size));
    run_starts_ = window_offsets(shape, strides);
    for (int64_t& at : run_starts_) at = start + at * element;
    run_bytes_ = element;
    extent *= 2;
  }
  buffer_ = tn::Buffer(device, start + extent + guard_bytes);
  tensor_ = tn::Tensor::view(buffer_, start, type, shape, strides);
}

void GuardedTensor::reset(const Bytes& elements, const tn::Stream& stream) const {
  Bytes image(buffer_.bytes(), poison_);
  for (size_t run = 0; run * run_bytes_ < elements.size(); ++run) {
    std::copy_n(&elements[run * run_bytes_], run_bytes_, &image[run_starts_[run]]);
  }
  buffer_.write(0, image.data(), image.size(), stream);
  stream.wait();
}

Bytes GuardedTensor::read(const std::string& name, const tn::Stream& stream) const {
  Bytes image(buffer_.bytes());
  buffer_.read(0, image.data(), image.size(), stream);
  stream.wait();
  Bytes elements;
  for (const int64_t start : run_starts_) {
    elements.insert(elements.end(), &image[start], &image[start + run_bytes_]);
    std::fill_n(&image[start], run_bytes_, poison_);
  }
  const auto stray =
      std::find_if(image.begin(), image.end(), [&](uint8_t byte) { return byte != poison_; });
  if (stray != image.end()) {
    const int64_t at = stray - image.begin() - static_cast<int64_t>(tensor_.offset());
    throw std::runtime_error(name + ": a stray write at byte " + std::to_string(at) + " of " +
                             std::to_string(tensor_.bytes()));
  }
  return elements;
}

Values GuardedTensor::values_of(const Bytes& elements) const {
  Values values = decode(tensor_.type(), elements);
  if (tensor_.type() != TN_BOOL) return values;
  for (size_t i = 0; i < values.size(); ++i) {
    if (elements[i] == poison_) values[i] = NAN;
  }
  return values;
}

}  // namespace tenon::conform
