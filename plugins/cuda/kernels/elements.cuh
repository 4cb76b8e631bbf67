// Element types: how each is read into a register (F32 or I64) and written back.
#pragma once

#include "common/blocks/block.h"
#include "plugins/cuda/kernels/base.cuh"

namespace tenon::cuda {

template <class T, int n>
struct alignas(n * sizeof(T) < 16 ? n * sizeof(T) : 16) Vector {
  T items[n];
};

// `load` and `store` move n elements, `step` apart; `vector` promises a step of 1 and alignment.
template <class Self, class StoredAs, class ValueAs>
struct Plain {
  using Stored = StoredAs;
  using Value = ValueAs;

  template <int n, bool vector, class Offset>
  static TN_INLINE void load(Value* values, const char* base, Offset at, Offset step) {
    const Stored* from = reinterpret_cast<const Stored*>(base) + at;
    Vector<Stored, n> stored;
    if constexpr (vector) stored = *reinterpret_cast<const Vector<Stored, n>*>(from);
    TN_UNROLL
    for (int i = 0; i < n; ++i) values[i] = Self::read(vector ? stored.items[i] : from[i * step]);
  }

  template <int n, bool vector, class Offset>
  static TN_INLINE void store(const Value* values, char* base, Offset at, Offset step) {
    Stored* to = reinterpret_cast<Stored*>(base) + at;
    Vector<Stored, n> stored;
    TN_UNROLL
    for (int i = 0; i < n; ++i) (vector ? stored.items[i] : to[i * step]) = Self::write(values[i]);
    if constexpr (vector) *reinterpret_cast<Vector<Stored, n>*>(to) = stored;
  }
};

// Around a plain load the compiler would put a branch, with the arithmetic of its address inside.
TN_INLINE void load_if(bool wanted, float& to, const float* from) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.f32 %0, [%1];}"
               : "+f"(to)
               : "l"(from), "r"(u32(wanted)));
}
TN_INLINE void load_if(bool wanted, u32& to, const u16* from) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u16 %0, [%1];}"
               : "+r"(to)
               : "l"(from), "r"(u32(wanted)));
}

template <class Self, class Stored>
struct Real : Plain<Self, Stored, float> {
  template <class Offset>
  static TN_INLINE float load_or(float padding, bool inside, const char* base, Offset at,
                                 Offset further) {
    Either<sizeof(Stored) == 2, u32, float> stored = padding == 0 ? 0 : Self::write(padding);
    load_if(inside, stored, reinterpret_cast<const Stored*>(base) + at + further);
    return Self::read(stored);
  }

  template <class From>
  static TN_INLINE float cast(From x) {
    return Self::read(Self::write(static_cast<float>(x)));
  }
};

struct F32 : Real<F32, float> {
  static TN_INLINE float read(float x) { return x; }
  static TN_INLINE float write(float x) { return x; }
};

struct F16 : Real<F16, u16> {
  static TN_INLINE float read(u16 x) { return from_f16(x); }
  static TN_INLINE u16 write(float x) { return to_f16(x); }
  static TN_INLINE u32 pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
    u32 both;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
#else
    return write(low) | u32{write(high)} << 16;
#endif
  }
};

struct BF16 : Real<BF16, u16> {
  static TN_INLINE float read(u16 x) { return from_bf16(x); }
#if __CUDA_ARCH__ >= 800
  static TN_INLINE u32 pair(float low, float high) {
    u32 both;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
  }
  static TN_INLINE u16 write(float x) { return static_cast<u16>(pair(x, 0)); }
#else
  static TN_INLINE u16 write(float x) { return to_bf16(x); }
  static TN_INLINE u32 pair(float low, float high) { return write(low) | u32{write(high)} << 16; }
#endif
};

template <class Stored, i64 lowest, i64 highest>
struct Integer : Plain<Integer<Stored, lowest, highest>, Stored, i64> {
  static TN_INLINE i64 read(Stored x) { return x; }
  static TN_INLINE Stored write(i64 x) { return static_cast<Stored>(x); }
  static TN_INLINE i64 cast(i64 x) { return write(x); }
  static TN_INLINE i64 cast(float x) {
    const i64 whole = x == x ? __float2ll_rz(x) : 0;
    return whole < lowest ? lowest : whole > highest ? highest : whole;
  }
};

constexpr i64 highest_i64 = 0x7fffffffffffffff;
using I8 = Integer<i8, -128, 127>;
using U8 = Integer<u8, 0, 255>;
using I32 = Integer<i32, -0x80000000L, 0x7fffffff>;
using I64 = Integer<i64, -highest_i64 - 1, highest_i64>;

struct BOOL : Plain<BOOL, u8, i64> {
  static TN_INLINE i64 read(u8 x) { return x != 0; }
  static TN_INLINE u8 write(i64 x) { return x != 0; }
  template <class From>
  static TN_INLINE i64 cast(From x) {
    return x != 0;
  }
};

// A quantised type, whose `Self::element` decodes one element.
template <class Self>
struct Decoded {
  static TN_INLINE float load_or(float padding, bool inside, const char* base, i64 at,
                                 i64 further) {
    return inside ? Self::element(base, at + further) : padding;
  }

  template <int n, bool vector, class Offset>
  static TN_INLINE void load(float* values, const char* base, Offset at, Offset step) {
    TN_UNROLL
    for (int i = 0; i < n; ++i) {
      // Written so that the compiler sees that a vector's elements share their block.
      values[i] = Self::element(base, vector ? u64(at) / n * n + i : u64(at + i * step));
    }
  }
};

// Blocks as GGUF lays them out.
template <class F>
struct Blocks : Decoded<Blocks<F>> {
  static TN_INLINE float element(const char* base, u64 at) {
    const u8* block = reinterpret_cast<const u8*>(base) + at / F::size * blocks::block_bytes<F>;
    const int i = at % F::size;
    const int code = blocks::read_code<F>(block, i);
    if constexpr (F::codes_at == sizeof(typename F::Header) || F::codes_at == 0) {
      const u8* header = block + blocks::header_at<F>(0);
      return blocks::value_of<F>(*reinterpret_cast<const typename F::Header*>(header), i, code);
    } else {
      return blocks::value_of<F>(blocks::read_header<F>(block), i, code);
    }
  }
};

}  // namespace tenon::cuda
