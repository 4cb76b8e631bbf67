// Sizes of tensors, checked.
#pragma once

#include <span>

#include "common/types.h"

namespace tenon::core {

// The app's array with one entry for each of `rank` axes.
template <class T>
std::span<const T> given_axes(const T* items, uint64_t rank, const char* name) {
  if (rank > TN_MAX_RANK)
    fail(TN_INVALID_ARGUMENT, "rank ", rank, " is over the limit of ", TN_MAX_RANK);
  if (rank > 0 && items == nullptr) fail(TN_INVALID_ARGUMENT, name, " is NULL");
  return {items, rank};
}

struct Extent {
  int64_t elements;
  uint64_t bytes;
};

// Throws if a size is negative, the total overflows, or `block_axis` is not whole blocks.
Extent measure(tn_type type, std::span<const int64_t> shape, int block_axis = -1);

// Such as "F32 [4,3]".
std::string type_and_shape(tn_type type, std::span<const int64_t> shape);

}  // namespace tenon::core
