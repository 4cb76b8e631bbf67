/* Element types. */
#ifndef TENON_TYPES_H
#define TENON_TYPES_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/* It never changes, so arrays may be sized by it. */
#define TN_MAX_RANK 8

typedef int32_t tn_type;
enum {
  TN_F32 = 1,
  TN_F16 = 2,
  TN_BF16 = 3,
  TN_I8 = 4,
  TN_U8 = 5,
  TN_I32 = 6,
  TN_I64 = 7,
  TN_BOOL = 8, /* one byte: 0 is false, anything else true */

  /* Quantised types hold blocks of elements along the last axis, with the bytes that GGUF gives
   * them. Each value is 256 plus GGUF's number for the type. */
  TN_Q4_0 = 258,
  TN_Q4_1 = 259,
  TN_Q5_0 = 262,
  TN_Q5_1 = 263,
  TN_Q8_0 = 264,
  TN_Q2_K = 266,
  TN_Q3_K = 267,
  TN_Q4_K = 268,
  TN_Q5_K = 269,
  TN_Q6_K = 270,
  TN_IQ4_NL = 276,
  TN_IQ4_XS = 279,
  TN_MXFP4 = 295
};

/* "F32", "Q4_K" and so on; NULL for an unknown type. */
TN_API const char* tn_type_name(tn_type type);

/* The type with this name, in any letter case. */
TN_API tn_status tn_type_find(const char* name, tn_type* out_type);

/* The elements and the bytes in one block. A plain type has blocks of one element; an unknown type
 * gives 0. */
TN_API int64_t tn_type_block_size(tn_type type);
TN_API int64_t tn_type_block_bytes(tn_type type);

/* Both are 0 for an unknown type, and at most one is not. */
TN_API int32_t tn_type_is_float(tn_type type);
TN_API int32_t tn_type_is_quantized(tn_type type);

/* The bytes of a contiguous tensor. Fails if they overflow or the last axis is not whole blocks. */
TN_API tn_status tn_type_bytes(tn_type type, uint32_t rank, const int64_t* shape,
                               uint64_t* out_bytes);

TN_END_DECLS

#endif
