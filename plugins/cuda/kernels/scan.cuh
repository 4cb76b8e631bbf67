// Running sums. A row has numbers[0] pieces of numbers[1] columns. If there are several, a first
// launch only leaves each piece's total at scratch + numbers[2], for the pieces after it.
#pragma once

#include "plugins/cuda/kernels/program.cuh"

namespace tenon::cuda {

template <class Source>
struct ScanPiece {
  using T = typename Source::Type::Value;
  using Carry = Either<sizeof(T) == 4, double, i64>;  // so that rounding does not pile up

  const Arguments& a;
  i64 row, piece;
  i64 begin = piece * a.numbers[1];
  i64 end = min(begin + a.numbers[1], Source::columns(a));

  TN_INLINE T element(i64 column) const {
    return column < end ? Source::Type::read(*Source::at(a, row, column)) : 0;
  }
  TN_INLINE Carry& total(i64 of) const {
    return reinterpret_cast<Carry*>(a.scratch + a.numbers[2])[of * Source::rows(a) + row];
  }
};

template <class T>
TN_INLINE T scan_lanes(T value) {
  TN_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const T before = __shfl_up_sync(all_lanes, value, distance);
    if (lane_id() >= distance) value = op::add(before, value);
  }
  return value;
}

// A block walks one piece, carrying its total from one stretch to the next.
template <class Source, class Result, bool only_totals, int threads>
TN_INLINE void scan_by_blocks(const Arguments& a) {
  using Piece = ScanPiece<Source>;
  using T = typename Piece::T;
  using Carry = typename Piece::Carry;
  constexpr int steps = 8;
  __shared__ T warp_totals[threads / 32];
  start_kernel(a);
  const u32 pieces = a.numbers[0];
  const Piece own{a, blockIdx.x / pieces, blockIdx.x % pieces};
  const int warp = threadIdx.x / 32;
  Carry carry = 0;
  if (!only_totals && own.piece > 0) {
    for (int i = threadIdx.x; i < own.piece; i += threads) carry = op::add(carry, own.total(i));
    carry = Team<threads, threads>::template combine<op::Add>(carry);
  }
  for (i64 start = own.begin; start < own.end; start += threads * steps) {
    const i64 first = start + warp * 32 * steps + lane_id();
    T values[steps];
    TN_UNROLL
    for (int i = 0; i < steps; ++i) values[i] = own.element(first + 32 * i);
    T total = 0;
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      values[i] = op::add(total, scan_lanes(values[i]));
      total = __shfl_sync(all_lanes, values[i], 31);
    }
    __syncthreads();
    if (lane_id() == 0) warp_totals[warp] = total;
    __syncthreads();
    const T through = scan_lanes(lane_id() < threads / 32 ? warp_totals[lane_id()] : T(0));
    const T before = __shfl_sync(all_lanes, through, max(warp - 1, 0));
    const T base = T(op::add(carry, Carry(warp == 0 ? T(0) : before)));
    carry = op::add(carry, Carry(__shfl_sync(all_lanes, through, 31)));
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      if (!only_totals && first + 32 * i < own.end)
        *Result::at(a, own.row, first + 32 * i) = op::add(base, values[i]);
    }
  }
  if (only_totals && threadIdx.x == 0) own.total(own.piece) = carry;
}

// A thread walks one piece: for short rows, and those whose neighbours in memory are other rows.
template <class Source, class Result, bool only_totals, int threads>
TN_INLINE void scan_by_threads(const Arguments& a) {
  using Piece = ScanPiece<Source>;
  using T = typename Piece::T;
  using Carry = typename Piece::Carry;
  constexpr int steps = 8;
  start_kernel(a);
  const i64 thread = i64(blockIdx.x) * threads + threadIdx.x;
  const Piece own{a, thread % Source::rows(a), thread / Source::rows(a)};
  if (own.piece >= a.numbers[0]) return;
  Carry carry = 0;
  for (int i = 0; !only_totals && i < own.piece; ++i) carry = op::add(carry, own.total(i));
  for (i64 start = own.begin; start < own.end; start += steps) {
    T values[steps];
    TN_UNROLL
    for (int i = 0; i < steps; ++i) values[i] = own.element(start + i);
    T total = 0;
    TN_UNROLL
    for (int i = 0; i < steps; ++i) {
      total = op::add(total, values[i]);
      if (!only_totals && start + i < own.end)
        *Result::at(a, own.row, start + i) = op::add(T(carry), total);
    }
    carry = op::add(carry, Carry(total));
  }
  if (only_totals) own.total(own.piece) = carry;
}

}  // namespace tenon::cuda
