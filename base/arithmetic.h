// Arithmetic shared by host and device code.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define DETSHIM_HD __host__ __device__ __forceinline__
#else
#define DETSHIM_HD inline
#endif

#ifdef __CUDA_ARCH__
#define DETSHIM_UNROLL _Pragma("unroll")
#define DETSHIM_ROLLED _Pragma("unroll 1")
#else
#define DETSHIM_UNROLL
#define DETSHIM_ROLLED
#endif

namespace detshim {

inline constexpr int kWarp = 32;
inline constexpr int kVectorBytes = 16;  // the widest load

DETSHIM_HD constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

template <class Size, class Unit>
DETSHIM_HD constexpr Size round_up(Size size, Unit unit) {
  return (size + unit - 1) / unit * unit;
}

DETSHIM_HD constexpr int ceil_log2(std::int64_t value) {
  int log2 = 0;
  while (std::int64_t{1} << log2 < value) ++log2;
  return log2;
}

template <class To, class From>
DETSHIM_HD To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(to));
  return to;
}

DETSHIM_HD bool is_vector_aligned(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % kVectorBytes == 0;
}

// The device forms use intrinsics that the compiler never fuses with a neighbouring operation, so two kernels
// that reduce in the same order give the same bits.
struct Sum {
  // Only negative zero leaves every value unchanged.
  template <class T>
  DETSHIM_HD static T identity() {
    return -T(0);
  }
#ifdef __CUDA_ARCH__
  DETSHIM_HD static float combine(float a, float b) { return __fadd_rn(a, b); }
  DETSHIM_HD static double combine(double a, double b) { return __dadd_rn(a, b); }
#else
  template <class T>
  DETSHIM_HD static T combine(T a, T b) {
    return a + b;
  }
#endif
};

// Arithmetic that is compiled into several kernels uses these, so that the compiler cannot fuse it in one and
// not in another. The host forms need no libm, and serve verification and tests only.
#ifdef __CUDA_ARCH__
DETSHIM_HD float times(float a, float b) { return __fmul_rn(a, b); }
DETSHIM_HD double times(double a, double b) { return __dmul_rn(a, b); }
DETSHIM_HD float fused(float a, float b, float c) { return __fmaf_rn(a, b, c); }
DETSHIM_HD double fused(double a, double b, double c) { return __fma_rn(a, b, c); }
DETSHIM_HD float exponential(float x) { return expf(x); }
DETSHIM_HD double exponential(double x) { return exp(x); }
#else
template <class T>
DETSHIM_HD T times(T a, T b) {
  return a * b;
}
template <class T>
DETSHIM_HD T fused(T a, T b, T c) {
  return static_cast<T>(double{a} * b + c);
}
// Good to about six digits.
template <class T>
DETSHIM_HD T exponential(T x) {
  constexpr int kSquarings = 30;
  double power = x < -1000 ? 0 : 1 + double{x} / (1 << kSquarings);
  for (int i = 0; i < kSquarings; ++i) power *= power;
  return static_cast<T>(power);
}
#endif

struct Product {
  template <class T>
  DETSHIM_HD static T identity() {
    return T(1);
  }
  template <class T>
  DETSHIM_HD static T combine(T a, T b) {
    return a * b;
  }
};

// Like Eigen's, it passes over NaN.
struct Max {
  template <class T>
  DETSHIM_HD static T identity() {
    return -T(INFINITY);
  }
  template <class T>
  DETSHIM_HD static T combine(T a, T b) {
    return std::fmax(a, b);
  }
};

}  // namespace detshim
