// Asynchronous copies from global to shared memory.
#pragma once

#include "plugins/cuda/kernels/base.cuh"

namespace tenon::cuda {

TN_INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

TN_INLINE void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Keeps device memory busy in the gap between two products. Every load waits behind this, so a
// warp calls it when it has none left. `warps` is how many of each block do.
TN_INLINE void prefetch_upcoming(const Arguments& a, u32 warps) {
#if __CUDA_ARCH__ >= 900
  const Upcoming& next = a.upcoming;
  if (lane_id() != 0) return;
  TN_ROLLED
  for (u32 i = threadIdx.x / 32 * gridDim.x + blockIdx.x; i < 2 * next.tiles;
       i += warps * gridDim.x) {
    const char* matrix = i % 2 == 0 ? next.matrices[0] : next.matrices[1];
    if (matrix == nullptr) continue;
    asm volatile(
        "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(matrix + u64(i / 2) * next.tile_bytes),
        "r"(u32(next.bytes)));
  }
#endif
}

// Each lane copies 16 bytes at a time. The copies of a thread land in batches, in order. Before
// sm_80 they are plain loads and stores.
struct LaneCopies {
  // Writes zeros unless `present`.
  static TN_INLINE void copy_16(char* to, const char* from, bool present = true) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(present ? 16 : 0)
                 : "memory");
#else
    *reinterpret_cast<uint4*>(to) = present ? *reinterpret_cast<const uint4*>(from) : uint4{};
#endif
  }

  // The whole warp calls this.
  template <int bytes>
  TN_INLINE void copy(char* to, const char* from) const {
    TN_UNROLL
    for (int first = 0; first < bytes; first += 512) {
      const int at = first + lane_id() * 16;
      if (first + 512 <= bytes || at < bytes) copy_16(to + at, from + at);
    }
  }

  static TN_INLINE void end_batch() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
  }

  template <int pending>
  static TN_INLINE void wait_for_all_but() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
  }
};

// Hopper's barrier in shared memory. Whole warps call these, and count as one arrival each.
struct Barrier {
  u32 address;

  TN_INLINE void set_up(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  TN_INLINE void arrive() const {
    asm volatile(
        "{.reg .pred p; elect.sync _|p, ~0; @p mbarrier.arrive.shared::cta.b64 _, [%0];}" ::"r"(
            address)
        : "memory");
  }

  TN_INLINE void arrive_expecting(int bytes) const {
    asm volatile(
        "{.reg .pred p; elect.sync _|p, ~0;"
        "@p mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;}" ::"r"(address),
        "r"(bytes)
        : "memory");
  }

  // Waits for its round number `round` to end.
  TN_INLINE void wait(int round) const {
    asm volatile(
        "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra again;}" ::"r"(address),
        "r"(round & 1)
        : "memory");
  }
};

// Hopper's copy engine, which tells a barrier how many bytes have landed. What is read `once` goes
// first from the L2 cache, which so keeps the activations.
template <bool once>
struct BulkCopies {
  Barrier barrier;

  template <int bytes>
  TN_INLINE void copy(char* to, const char* from) const {
    copy(to, from, bytes);
  }

  TN_INLINE void copy(char* to, const char* from, u32 bytes) const {
    constexpr u64 policy =
        once ? 0x12f0000000000000 : 0x1000000000000000;  // evict first, or normal
    asm volatile(
        "{.reg .pred p; elect.sync _|p, ~0;"
        "@p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1], %2, [%3], %4;}" ::"r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(barrier.address), "l"(policy)
        : "memory");
  }
};

}  // namespace tenon::cuda
