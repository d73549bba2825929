// The type names that headers shared with C, Objective-C and Swift use.
#ifndef __SIMD_HEADER__
#define __SIMD_HEADER__
#include <metal_stdlib>

#define __AM_SHARED_NAME(prefix, name) typedef metal::name simd_##name; typedef metal::name prefix##_##name;
#define __AM_SHARED_VECTORS(T) \
  __AM_SHARED_NAME(vector, T##2) __AM_SHARED_NAME(vector, T##3) __AM_SHARED_NAME(vector, T##4)
#define __AM_SHARED_MATRICES(T) \
  __AM_SHARED_NAME(matrix, T##x2) __AM_SHARED_NAME(matrix, T##x3) __AM_SHARED_NAME(matrix, T##x4)

__AM_SHARED_VECTORS(char) __AM_SHARED_VECTORS(uchar) __AM_SHARED_VECTORS(short) __AM_SHARED_VECTORS(ushort)
__AM_SHARED_VECTORS(int) __AM_SHARED_VECTORS(uint) __AM_SHARED_VECTORS(long) __AM_SHARED_VECTORS(ulong)
__AM_SHARED_VECTORS(half) __AM_SHARED_VECTORS(float)
__AM_SHARED_MATRICES(float2) __AM_SHARED_MATRICES(float3) __AM_SHARED_MATRICES(float4)
__AM_SHARED_MATRICES(half2) __AM_SHARED_MATRICES(half3) __AM_SHARED_MATRICES(half4)
namespace simd { using namespace metal; }

#endif
