// The scalar ops of programs, under the names that the op table gives them.
#pragma once

#include "plugins/cuda/kernels/elements.cuh"

namespace tenon::cuda::op {

TN_INLINE float add(float a, float b) { return a + b; }
TN_INLINE double add(double a, double b) { return a + b; }
TN_INLINE float sub(float a, float b) { return a - b; }
TN_INLINE float mul(float a, float b) { return a * b; }
TN_INLINE float div(float a, float b) { return a / b; }
TN_INLINE float neg(float x) { return -x; }
TN_INLINE float abs(float x) { return fabsf(x); }

// Unsigned arithmetic wraps, where signed arithmetic would be undefined.
TN_INLINE i64 add(i64 a, i64 b) { return u64(a) + u64(b); }
TN_INLINE i64 sub(i64 a, i64 b) { return u64(a) - u64(b); }
TN_INLINE i64 mul(i64 a, i64 b) { return u64(a) * u64(b); }
TN_INLINE i64 neg(i64 x) { return sub(0, x); }
TN_INLINE i64 div(i64 a, i64 b) { return b == 0 ? 0 : b == -1 ? neg(a) : a / b; }
TN_INLINE i64 abs(i64 x) { return x < 0 ? neg(x) : x; }

// clang-format off
template <class T> TN_INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> TN_INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> TN_INLINE i64 equal(T a, T b) { return a == b; }
template <class T> TN_INLINE i64 not_equal(T a, T b) { return a != b; }
template <class T> TN_INLINE i64 less(T a, T b) { return a < b; }
template <class T> TN_INLINE i64 less_equal(T a, T b) { return a <= b; }
template <class T> TN_INLINE i64 greater(T a, T b) { return a > b; }
template <class T> TN_INLINE i64 greater_equal(T a, T b) { return a >= b; }
template <class T> TN_INLINE T where(i64 condition, T a, T b) { return condition != 0 ? a : b; }
template <class T> TN_INLINE T sign(T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : T(0); }
// clang-format on

TN_INLINE float pow(float a, float b) { return powf(a, b); }
TN_INLINE float floor(float x) { return floorf(x); }
TN_INLINE float ceil(float x) { return ceilf(x); }
TN_INLINE float round(float x) { return rintf(x); }
TN_INLINE float trunc(float x) { return truncf(x); }
TN_INLINE float sqrt(float x) { return sqrtf(x); }
TN_INLINE float rsqrt(float x) { return rsqrtf(x); }
TN_INLINE float exp(float x) { return expf(x); }
TN_INLINE float log(float x) { return logf(x); }
TN_INLINE float sin(float x) { return sinf(x); }
TN_INLINE float cos(float x) { return cosf(x); }
TN_INLINE float tanh(float x) { return tanhf(x); }
TN_INLINE float erf(float x) { return erff(x); }
TN_INLINE float sigmoid(float x) { return __fdividef(1, 1 + expf(-x)); }
TN_INLINE float silu(float x) { return x * sigmoid(x); }

// The normal distribution's tail beyond |x| is t * 2^(p(t) - x^2 / log 4). The polynomial is a
// minimax fit with a relative error of 2e-7, and takes half the instructions of erfcf().
TN_INLINE float gelu(float x) {
  constexpr float terms[] = {-0.214888602f, 0.821536183f, -0.95871985f, 0.148746356f, 0.0691993311f,
                             0.14000316f,   0.617782772f, 1.43883562f,  -3.06249523f};
  const float t = __fdividef(1, 1 + 0.3f * fabsf(x));
  float p = terms[0];
  TN_UNROLL
  for (int i = 1; i < 9; ++i) p = p * t + terms[i];
  const float tail = t * exp2f(p - 0.72134752f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

TN_INLINE float gelu_tanh(float x) {
  return x * sigmoid(x * (1.59576912f + 0.07135481627f * x * x));
}
TN_INLINE float softplus(float x) { return maximum(x, 0.f) + log1pf(expf(-fabsf(x))); }

TN_INLINE float angle(i64 position, i64 pair, float factor, double ratio, double scale) {
  double turns = double(position) * scale * 0.15915494309189535 / factor;
  for (; pair != 0; pair /= 2, ratio *= ratio) turns *= pair % 2 != 0 ? ratio : 1;
  return float((turns - rint(turns)) * 6.283185307179586);
}

// The reductions: an op with the value that it starts from.
struct Add {
  template <class T>
  static TN_INLINE T combine(T a, T b) {
    return add(a, b);
  }
  template <class T>
  static TN_INLINE void reset(T& total) {
    total = 0;
  }
};

struct Maximum {
  template <class T>
  static TN_INLINE T combine(T a, T b) {
    return maximum(a, b);
  }
#if __CUDA_ARCH__ >= 800
  static TN_INLINE float combine(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  static TN_INLINE void reset(float& total) { total = -infinity(); }
  static TN_INLINE void reset(i64& total) { total = -highest_i64 - 1; }
};

struct Minimum {
  template <class T>
  static TN_INLINE T combine(T a, T b) {
    return minimum(a, b);
  }
#if __CUDA_ARCH__ >= 800
  static TN_INLINE float combine(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  static TN_INLINE void reset(float& total) { total = infinity(); }
  static TN_INLINE void reset(i64& total) { total = highest_i64; }
};

}  // namespace tenon::cuda::op
