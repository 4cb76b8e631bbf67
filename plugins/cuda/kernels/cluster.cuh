// Hopper's clusters: blocks that run at the same time and can write to each other's shared memory.
// A block's rank is its place in the cluster.
#pragma once

#include "plugins/cuda/kernels/copies.cuh"
#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {
namespace cluster {

// Every thread calls these two, between the setting up of barriers and the first send().
TN_INLINE void announce() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned;" ::
                   : "memory");
}
TN_INLINE void wait_for_all() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// Writes to that rank's copy of `to`, and tells its copy of the barrier. Unlike a store and a
// barrier of the cluster, this needs no fence, which would take as long as a trip to memory.
template <class T>
TN_INLINE void send(u32 rank, void* to, T value, Barrier barrier) {
  static_assert(sizeof value == 8);
  u64 bits;
  memcpy(&bits, &value, 8);
  asm volatile(
      "{.reg .b32 to, told; mapa.shared::cluster.u32 to, %1, %0;"
      "mapa.shared::cluster.u32 told, %3, %0;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [to], %2, [told];}" ::"r"(
          rank),
      "r"(shared_address(to)), "l"(bits), "r"(barrier.address)
      : "memory");
}

}  // namespace cluster

// The same Team of whole warps in each of a cluster's blocks, which together share a row.
template <class Local, int ranks>
struct ClusterTeam : Local {
  static constexpr int warps = ceil_div(Local::size, 32);
  static_assert(ranks * warps <= 32);

  // Each reduction has its own, since one block can be a reduction ahead of another.
  struct Meeting {
    u64 parts[Local::per_block][ranks * warps];
    u64 barrier;

    TN_INLINE void set_up() { Barrier{shared_address(&barrier)}.set_up(Local::per_block * warps); }
  };
  Meeting* next;
  u32 rank;

  template <class Op, class T>
  TN_INLINE T combine(T value) {
    union {
      u64 bits;
      T value;
    } part{};
    part.value = Local::template among_lanes<Op, 32>(value);
    u64* parts = next->parts[Local::index()];
    const Barrier barrier{shared_address(&next++->barrier)};
    if (lane_id() < ranks)
      cluster::send(lane_id(), &parts[rank * warps + Local::member() / 32], part.bits, barrier);
    barrier.arrive_expecting(ranks * sizeof(u64));
    barrier.wait(0);
    part.bits = parts[lane_id() % (ranks * warps)];
    return Local::template among_lanes<Op, ranks * warps>(part.value);
  }
};

}  // namespace tenon::cuda
