// A tensor in the midst of poisoned memory, so that a stray read spoils the result and a stray
// write is seen.
#pragma once

#include <tenon/tenon.hpp>

#include "apps/conform/reference/array.h"

namespace tenon::conform {

enum class Placement { aligned, offset, strided };

class GuardedTensor {
 public:
  GuardedTensor(const tn::Device& device, tn_type type, const Sizes& shape, Placement placement);

  // Poisons the whole buffer but for `elements`, which may be none.
  void reset(const Bytes& elements, const tn::Stream& stream) const;

  // The elements, in row-major order. Throws if a byte around them has changed.
  Bytes read(const std::string& name, const tn::Stream& stream) const;

  // decode(), with NaN for a BOOL that was never written.
  Values values_of(const Bytes& elements) const;
  const tn::Tensor& tensor() const { return tensor_; }

 private:
  uint8_t poison_;
  size_t run_bytes_;  // the elements lie in runs of this length,
  Sizes run_starts_;  // which start at these bytes
  tn::Buffer buffer_;
  tn::Tensor tensor_;
};

}  // namespace tenon::conform
