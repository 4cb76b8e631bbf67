// What every kernel starts from. The generated source first defines TN_SYMBOLS and TN_STORAGES,
// the lengths of its arguments, and TN_SHARED_BYTES, its dynamic shared memory.
#pragma once

#include "plugins/cuda/kernels/arguments.h"

#define TN_UNROLL _Pragma("unroll")
#define TN_ROLLED _Pragma("unroll 1")

namespace tenon::cuda {

struct Arguments : CommonArguments {
  i64 symbols[TN_SYMBOLS];
  char* storages[TN_STORAGES];
};

constexpr u32 all_lanes = 0xffffffff;

template <class T>
TN_INLINE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

TN_INLINE float infinity() { return float_from_bits(0x7f800000); }
TN_INLINE int lane_id() { return threadIdx.x % 32; }

// The shuffle tells the compiler that the whole warp has the same value.
TN_INLINE int warp_id() { return __shfl_sync(all_lanes, threadIdx.x / 32, 0); }

// A warp as 4 rows of 8 lanes, for products in F32. Shared memory serves 16-byte loads twice as
// fast if lanes 1 or 2 apart want the same bytes, so those share a column or a row.
struct LaneGrid {
  int row = lane_id() / 16 * 2 + lane_id() % 2;
  int column = lane_id() / 2 % 8;
};

// As __syncthreads(), for a block of which only this many warps take part.
template <int warps>
TN_INLINE void wait_for_warps() {
  asm volatile("bar.sync 1, %0;" ::"n"(warps * 32) : "memory");
}

template <class T>
TN_INLINE T& dynamic_shared() {
  static_assert(sizeof(T) <= TN_SHARED_BYTES);
  extern __shared__ __align__(1024) char memory[];
  return *reinterpret_cast<T*>(memory);
}

// On Hopper a kernel starts while those before it still run, so that it can fetch weights early.
TN_INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Until this returns, a thread may write nothing, not exit, and read only what is settled:
// constants and the plan's inputs.
TN_INLINE void wait_for_inputs(const Arguments& a) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (a.clock != nullptr && threadIdx.x == 0 && blockIdx.x == 0) {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *a.clock = now;
  }
}

TN_INLINE void start_kernel(const Arguments& a) {
  let_next_kernel_start();
  wait_for_inputs(a);
}

// Whether an index lies in [0, limit). If not, the stream's next wait reports it.
TN_INLINE bool check_index(const Arguments& a, i64 index, i64 limit, u32 kind = read_fault) {
  if (static_cast<u64>(index) < static_cast<u64>(limit)) return true;
  a.fault->index = index;
  a.fault->limit = limit;
  a.fault->kind = kind;
  return false;
}

// Whether this is the last of `count` blocks to get here. It then sees all that the others wrote.
TN_INLINE bool is_last_block(const Arguments& a, u32 ticket, u32 count) {
  __syncthreads();
  u32 before = 0;
  if (threadIdx.x == 0) {
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(a.tickets + ticket), "r"(count - 1)
                 : "memory");
  }
  return __syncthreads_or(before == count - 1);
}

template <bool condition, class Yes, class No>
struct Choice {
  using Type = Yes;
};
template <class Yes, class No>
struct Choice<false, Yes, No> {
  using Type = No;
};
template <bool condition, class Yes, class No>
using Either = typename Choice<condition, Yes, No>::Type;

}  // namespace tenon::cuda
