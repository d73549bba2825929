// The names that an MLX custom kernel may use without declaring them. MLX has its own header for this.
#pragma once
#include <metal_stdlib>
using namespace metal;

using float16_t = half;
using bfloat16_t = bfloat;

#define MLX_MTL_PRAGMA_UNROLL _Pragma("clang loop unroll(full)")

// `max` and `min` are the identities of a reduction, so they are infinite where the type can be.
template <typename T>
struct Limits {
  static constexpr constant bool is_real = is_same_v<T, float> || is_same_v<T, half> || is_same_v<T, bfloat>;
  static constexpr constant T finite_max = numeric_limits<T>::max();
  static constexpr constant T finite_min = numeric_limits<T>::lowest();
  static constexpr constant T max = is_real ? T(is_real ? INFINITY : 0) : numeric_limits<T>::max();
  static constexpr constant T min = is_real ? T(is_real ? -INFINITY : 0) : numeric_limits<T>::lowest();
};

template <typename T, typename U>
inline T ceildiv(T count, U step) {
  return (count + step - 1) / step;
}

// Where the element with this row-major index lies in a strided array.
template <typename Index = int64_t>
inline Index elem_to_loc(Index index, constant int* shape, constant int64_t* strides, int ndim) {
  Index place = 0;
  while (ndim-- > 0 && index != 0) {
    Index outer = index / shape[ndim];
    place += (index - outer * shape[ndim]) * Index(strides[ndim]);
    index = outer;
  }
  return place;
}

// x and y index the last two axes, and z all the others.
template <typename Index = int64_t>
inline Index elem_to_loc(uint3 at, constant int* shape, constant int64_t* strides, int ndim) {
  Index plane = elem_to_loc<Index>(Index(at.z), shape, strides, ndim - 2);
  return plane + Index(strides[ndim - 2]) * at.y + Index(strides[ndim - 1]) * at.x;
}

inline float log1p(float x) {
  if (fabs(x) > 0.25f) return precise::log(1 + x);
  // 1 + x would lose the low bits of x, so sum the series of 2 atanh(x / (2 + x)).
  float s = precise::divide(x, 2 + x), q = s * s;
  return x - s * (x - 2 * q * (1.0f / 3 + q * (1.0f / 5 + q * (1.0f / 7 + q / 9))));
}
inline bfloat log1p(bfloat x) { return bfloat(log1p(float(x))); }

struct complex64_t {
  float real, imag;
  constexpr complex64_t() : real(0), imag(0) {}
  constexpr complex64_t(float real, float imag = 0) : real(real), imag(imag) {}
};
inline complex64_t operator-(complex64_t z) { return {-z.real, -z.imag}; }
inline complex64_t operator+(complex64_t z, complex64_t w) { return {z.real + w.real, z.imag + w.imag}; }
inline complex64_t operator-(complex64_t z, complex64_t w) { return z + -w; }
inline complex64_t operator*(complex64_t z, complex64_t w) {
  return {z.real * w.real - z.imag * w.imag, z.imag * w.real + z.real * w.imag};
}
inline complex64_t operator/(complex64_t z, complex64_t w) {
  complex64_t scaled = z * complex64_t(w.real, -w.imag);
  float norm = w.real * w.real + w.imag * w.imag;
  return {scaled.real / norm, scaled.imag / norm};
}
inline bool operator==(complex64_t z, complex64_t w) { return z.real == w.real && z.imag == w.imag; }
inline bool operator!=(complex64_t z, complex64_t w) { return !(z == w); }
inline thread complex64_t& operator+=(thread complex64_t& z, complex64_t w) { return z = z + w; }
inline thread complex64_t& operator-=(thread complex64_t& z, complex64_t w) { return z = z - w; }
inline thread complex64_t& operator*=(thread complex64_t& z, complex64_t w) { return z = z * w; }

// Metal has no bfloat overloads of these. Each goes through float, which holds any bfloat exactly.
#define AM_BFLOAT_1(f) inline bfloat f(bfloat x) { return bfloat(f(float(x))); }
#define AM_BFLOAT_2(f) inline bfloat f(bfloat x, bfloat y) { return bfloat(f(float(x), float(y))); }
#define AM_BFLOAT_3(f) inline bfloat f(bfloat x, bfloat y, bfloat z) { return bfloat(f(float(x), float(y), float(z))); }
#define AM_BFLOAT_LANE(f) inline bfloat f(bfloat x, ushort lane) { return bfloat(f(float(x), lane)); }
#define AM_BFLOAT_MATH                                                                                       \
  AM_BFLOAT_1(abs) AM_BFLOAT_1(fabs) AM_BFLOAT_1(ceil) AM_BFLOAT_1(floor) AM_BFLOAT_1(rint) AM_BFLOAT_1(round) \
  AM_BFLOAT_1(trunc) AM_BFLOAT_1(fract) AM_BFLOAT_1(sqrt) AM_BFLOAT_1(rsqrt)                                 \
  AM_BFLOAT_1(exp) AM_BFLOAT_1(exp2) AM_BFLOAT_1(exp10) AM_BFLOAT_1(log) AM_BFLOAT_1(log2) AM_BFLOAT_1(log10) \
  AM_BFLOAT_1(sin) AM_BFLOAT_1(cos) AM_BFLOAT_1(tan) AM_BFLOAT_1(asin) AM_BFLOAT_1(acos) AM_BFLOAT_1(atan)   \
  AM_BFLOAT_1(sinh) AM_BFLOAT_1(cosh) AM_BFLOAT_1(tanh)                                                      \
  AM_BFLOAT_2(min) AM_BFLOAT_2(max) AM_BFLOAT_2(fmin) AM_BFLOAT_2(fmax) AM_BFLOAT_2(pow) AM_BFLOAT_2(fmod)   \
  AM_BFLOAT_2(atan2) AM_BFLOAT_2(divide) AM_BFLOAT_3(fma)

namespace metal {
AM_BFLOAT_MATH
namespace fast { AM_BFLOAT_MATH }
namespace precise { AM_BFLOAT_MATH }
AM_BFLOAT_1(simd_sum) AM_BFLOAT_1(simd_product) AM_BFLOAT_1(simd_min) AM_BFLOAT_1(simd_max)
AM_BFLOAT_1(simd_prefix_inclusive_sum) AM_BFLOAT_1(simd_prefix_exclusive_sum)
AM_BFLOAT_LANE(simd_broadcast) AM_BFLOAT_LANE(simd_shuffle) AM_BFLOAT_LANE(simd_shuffle_xor)
AM_BFLOAT_LANE(simd_shuffle_down) AM_BFLOAT_LANE(simd_shuffle_up)
}  // namespace metal

#undef AM_BFLOAT_1
#undef AM_BFLOAT_2
#undef AM_BFLOAT_3
#undef AM_BFLOAT_LANE
#undef AM_BFLOAT_MATH
