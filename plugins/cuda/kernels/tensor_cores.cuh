// Tensor-core instructions on 16-bit operands, with F32 sums.
//
// Lane (g, c) = (lane / 4, lane % 4) holds, of a 16 x 16 A, columns 2c and 2c + 1 of rows g and
// g + 8 and then the same 8 columns on; and of each 16 x 8 of the sums, columns 2c and 2c + 1 of
// row g and then of row g + 8.
#pragma once

#include "plugins/cuda/kernels/copies.cuh"
#include "plugins/cuda/kernels/elements.cuh"

namespace tenon::cuda {

// Loads four 8 x 8 matrices, whose rows are at the addresses of lanes 0-7, 8-15, 16-23 and 24-31.
template <bool transposed = false>
TN_INLINE void load_matrices(u32 (&r)[4], const char* row) {
  if constexpr (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

#define TN_SUMS_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define TN_SUMS_8(d, i) TN_SUMS_4(d, i), TN_SUMS_4(d, i + 4)
#define TN_SUMS_16(d, i) TN_SUMS_8(d, i), TN_SUMS_8(d, i + 8)
#define TN_SUMS_32(d, i) TN_SUMS_16(d, i), TN_SUMS_16(d, i + 16)
#define TN_SUMS_64(d, i) TN_SUMS_32(d, i), TN_SUMS_32(d, i + 32)

// d [16 x 8] += a [16 x 16] times b [16 x 8].
TN_INLINE void multiply_add(F16, float* d, const u32 (&a)[4], u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : TN_SUMS_4(d, 0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, "
      "{%0,%1,%2,%3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, "
      "{%0,%1,%2,%3};"
      : TN_SUMS_4(d, 0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

// From sm_80 on.
TN_INLINE void multiply_add(BF16, float* d, const u32 (&a)[4], u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : TN_SUMS_4(d, 0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Hopper's asynchronous F16 products, in which four warps each bring an A and share a B from
// shared memory.
namespace warpgroup {

// B is rows of 64 halves, whose 16-byte pieces are swizzled: piece p of row r is at p ^ r % 8.
TN_INLINE u64 descriptor(const char* b) {
  return u64(shared_address(b) % 0x40000 / 16) | u64(1) << 16 | u64(64) << 32 | u64(1) << 62;
}

TN_INLINE void begin_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TN_INLINE void end_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int pending>
TN_INLINE void wait_for_all_but() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// Keeps the compiler from moving work on these registers across this point.
template <int n>
TN_INLINE void pin(float (&d)[n]) {
  TN_UNROLL
  for (int i = 0; i < n; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

TN_INLINE void pin(u32 (&a)[4]) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

#define TN_LIST_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define TN_LIST_16 TN_LIST_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define TN_LIST_32 TN_LIST_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define TN_LIST_64                                                   \
  TN_LIST_32                                                         \
  ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
  ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"

// d [16 x columns] += a [16 x 16] times b [16 x columns].
#define TN_MULTIPLY_ADD(columns, sums, operands)                          \
  TN_INLINE void multiply_add(float(&d)[sums], const u32(&a)[4], u64 b) { \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns             \
                 "k16.f32.f16.f16"                                        \
                 " {" TN_LIST_##sums "}, " operands ", 1, 1, 1, 0;"       \
                 : TN_SUMS_##sums(d, 0)                                   \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));   \
  }
TN_MULTIPLY_ADD(16, 8, "{%8,%9,%10,%11}, %12")
TN_MULTIPLY_ADD(32, 16, "{%16,%17,%18,%19}, %20")
TN_MULTIPLY_ADD(64, 32, "{%32,%33,%34,%35}, %36")
TN_MULTIPLY_ADD(128, 64, "{%64,%65,%66,%67}, %68")

}  // namespace warpgroup
}  // namespace tenon::cuda
