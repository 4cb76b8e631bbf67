// The table of element types.
#pragma once

#include <tenon/types.h>

#include <array>

#include "common/blocks/all.h"
#include "common/error.h"

namespace tenon {

struct TypeInfo {
  tn_type type;
  const char* name;
  int64_t block_size;
  int64_t block_bytes;
};

#define TN_TYPE_ROW(F) TypeInfo{TN_##F, #F, blocks::F::size, blocks::block_bytes<blocks::F>},
inline constexpr std::array type_table{
    TypeInfo{TN_F32, "F32", 1, 4}, TypeInfo{TN_F16, "F16", 1, 2},   TypeInfo{TN_BF16, "BF16", 1, 2},
    TypeInfo{TN_I8, "I8", 1, 1},   TypeInfo{TN_U8, "U8", 1, 1},     TypeInfo{TN_I32, "I32", 1, 4},
    TypeInfo{TN_I64, "I64", 1, 8}, TypeInfo{TN_BOOL, "BOOL", 1, 1}, TN_BLOCK_FORMATS(TN_TYPE_ROW)};
#undef TN_TYPE_ROW

constexpr const TypeInfo* find_type(tn_type type) {
  for (const TypeInfo& info : type_table) {
    if (info.type == type) return &info;
  }
  return nullptr;
}

inline const TypeInfo& type_info(tn_type type) {
  const TypeInfo* info = find_type(type);
  if (info == nullptr) fail(TN_UNSUPPORTED, "type ", type, " is unknown to this version of Tenon");
  return *info;
}

constexpr bool is_float(tn_type type) {
  return type == TN_F32 || type == TN_F16 || type == TN_BF16;
}

constexpr bool is_integer(tn_type type) {
  return type == TN_I8 || type == TN_U8 || type == TN_I32 || type == TN_I64;
}

inline bool is_quantized(tn_type type) { return type_info(type).block_size > 1; }

// The bytes that `elements`, a whole number of blocks, take.
inline int64_t bytes_of(tn_type type, int64_t elements) {
  const TypeInfo& info = type_info(type);
  return elements / info.block_size * info.block_bytes;
}

// Calls `visit` with an object of a quantised type's format, such as blocks::Q4_K.
template <class Visit>
decltype(auto) visit_format(tn_type type, Visit&& visit) {
#define TN_VISIT_FORMAT(F) \
  if (type == TN_##F) return visit(blocks::F{});
  TN_BLOCK_FORMATS(TN_VISIT_FORMAT)
#undef TN_VISIT_FORMAT
  fail(TN_INTERNAL_ERROR, type_info(type).name, " is not a quantised type");
}

}  // namespace tenon
