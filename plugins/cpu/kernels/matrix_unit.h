// Intel's AMX: eight registers, each of 16 lines of 64 bytes. GCC 12's intrinsics do not tell the
// compiler what memory they read, so that it drops the stores before them; hence the assembly.
#pragma once

#include <cstdint>

namespace tenon::cpu::matrix_unit {

constexpr int height = 16;

// Gives the registers their shape, and then puts back the thread's own: ggml, for one, sets its
// shapes once for each thread and relies on them.
class Session {
 public:
  Session() {
    static constexpr Shapes whole{
        {1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    asm volatile("sttilecfg %0" : "=m"(before_));
    asm volatile("ldtilecfg %0" : : "m"(whole));
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { asm volatile("ldtilecfg %0" : : "m"(before_)); }

 private:
  struct alignas(64) Shapes {
    uint8_t palette[16];  // 0 releases the registers
    uint16_t bytes[16];
    uint8_t lines[16];
  };

  Shapes before_;
};

template <int to>
[[gnu::always_inline]] inline void zero() {
  asm volatile("tilezero %%tmm%c0" : : "i"(to));
}

template <int to>
[[gnu::always_inline]] inline void load(const void* from, int64_t stride) {
  asm volatile("tileloadd (%1,%2), %%tmm%c0" : : "i"(to), "r"(from), "r"(stride) : "memory");
}

// For lines that should not displace others from the first-level cache.
template <int to>
[[gnu::always_inline]] inline void stream(const void* from, int64_t stride) {
  asm volatile("tileloaddt1 (%1,%2), %%tmm%c0" : : "i"(to), "r"(from), "r"(stride) : "memory");
}

template <int from>
[[gnu::always_inline]] inline void store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c0, (%1,%2)" : : "i"(from), "r"(to), "r"(stride) : "memory");
}

// F32 sums [16, 16] += BF16 a [16, 32] times b [16 pairs, 16 columns, 2].
template <int sums, int a, int b>
[[gnu::always_inline]] inline void multiply_add() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
}

}  // namespace tenon::cpu::matrix_unit
