// Element types and shapes.
#pragma once

#include <tenon/op_codes.h>
#include <tenon/types.h>
#include <tenon/cpp/base.hpp>

namespace tn::inline TN_CPP_VERSION {

using Type = tn_type;
inline constexpr Type f32 = TN_F32, f16 = TN_F16, bf16 = TN_BF16;
inline constexpr Type i8 = TN_I8, u8 = TN_U8, i32 = TN_I32, i64 = TN_I64, boolean = TN_BOOL;
inline constexpr Type q4_0 = TN_Q4_0, q4_1 = TN_Q4_1, q5_0 = TN_Q5_0, q5_1 = TN_Q5_1;
inline constexpr Type q8_0 = TN_Q8_0, q2_k = TN_Q2_K, q3_k = TN_Q3_K, q4_k = TN_Q4_K;
inline constexpr Type q5_k = TN_Q5_K, q6_k = TN_Q6_K, iq4_nl = TN_IQ4_NL, iq4_xs = TN_IQ4_XS;
inline constexpr Type mxfp4 = TN_MXFP4;

// A number, or in a graph a symbolic size, whose arithmetic is Graph's dim_add() and the like.
using Dim = tn_dim;
using Dims = List<Dim>;
using Shape = std::vector<Dim>;

inline const char* type_name(Type type) {
  const char* name = tn_type_name(type);
  return name != nullptr ? name : "unknown";
}
inline Type find_type(Text name) { return detail::result<Type>(tn_type_find, name.get()); }
inline int64_t block_size(Type type) { return tn_type_block_size(type); }
inline int64_t block_bytes(Type type) { return tn_type_block_bytes(type); }
inline bool is_quantized(Type type) { return tn_type_is_quantized(type) != 0; }
inline bool is_float(Type type) { return tn_type_is_float(type) != 0; }
inline uint64_t type_bytes(Type type, Dims shape) {
  return detail::result<uint64_t>(tn_type_bytes, type, shape.size(), shape.data());
}

namespace detail {

// Bytes stand for the elements of any type, and uint16_t for the bits of a 16-bit float.
template <class T>
void check_element(Type type) {
  const bool holds = sizeof(T) == 1 || (std::same_as<T, float> && type == f32) ||
                     (std::same_as<T, uint16_t> && (type == f16 || type == bf16)) ||
                     (std::integral<T> && sizeof(T) == 4 && type == i32) ||
                     (std::integral<T> && sizeof(T) == 8 && type == i64);
  if (!holds) {
    throw Error(TN_INVALID_ARGUMENT, std::string("this C++ type does not hold ") + type_name(type) +
                                         " elements; cast in the graph, or use bytes");
  }
}

}  // namespace detail
}  // namespace tn::inline TN_CPP_VERSION
