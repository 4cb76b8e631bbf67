#include "core/base/types.h"

#include <strings.h>

#include "common/op_table.h"
#include "core/base/boundary.h"

namespace tenon::core {

Extent measure(tn_type type, std::span<const int64_t> shape, int block_axis) {
  const TypeInfo& info = type_info(type);
  // An empty tensor is held to the same limit, since its strides multiply the other sizes.
  int64_t room = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail(TN_INVALID_ARGUMENT, type_and_shape(type, shape), " has a negative size");
    empty |= size == 0;
    if (__builtin_mul_overflow(room, std::max<int64_t>(size, 1), &room) || room > INT64_MAX / 16) {
      fail(TN_INVALID_ARGUMENT, type_and_shape(type, shape), " is too large: its size overflows");
    }
  }
  const int64_t blocked = shape.empty() ? 1 : block_axis < 0 ? shape.back() : shape[block_axis];
  if (blocked % info.block_size != 0) {
    fail(TN_INVALID_ARGUMENT, "the rows of ", type_and_shape(type, shape),
         " are not whole blocks of ", info.block_size, " elements");
  }
  const int64_t elements = empty ? 0 : room;
  return {elements, static_cast<uint64_t>(bytes_of(type, elements))};
}

std::string type_and_shape(tn_type type, std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
  return cat(type_info(type).name, " [", sizes, "]");
}

}  // namespace tenon::core

using namespace tenon;
using namespace tenon::core;

const char* tn_type_name(tn_type type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->name : nullptr;
}

tn_status tn_type_find(const char* name, tn_type* out_type) {
  return api([&] {
    tn_type& out = TN_GIVEN(out_type);
    std::string known;
    for (const TypeInfo& info : type_table) {
      if (strcasecmp(info.name, given_text(name, "name")) == 0) {
        out = info.type;
        return;
      }
      known += std::string(known.empty() ? "" : ", ") + info.name;
    }
    fail(TN_NOT_FOUND, "there is no type '", name, "'; the types are ", known);
  });
}

int64_t tn_type_block_size(tn_type type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->block_size : 0;
}

int64_t tn_type_block_bytes(tn_type type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->block_bytes : 0;
}

int32_t tn_type_is_float(tn_type type) { return is_float(type); }
int32_t tn_type_is_quantized(tn_type type) { return tn_type_block_size(type) > 1; }

tn_status tn_type_bytes(tn_type type, uint32_t rank, const int64_t* shape, uint64_t* out_bytes) {
  return api([&] { TN_GIVEN(out_bytes) = measure(type, given_axes(shape, rank, "shape")).bytes; });
}

const char* tn_op_name(tn_op op) {
  const OpInfo* info = find_op(op);
  return info != nullptr ? info->name : nullptr;
}
