#include <metal_stdlib>
using namespace metal;

#define GLOBAL uint i [[thread_position_in_grid]]
#define LOCAL uint t [[thread_index_in_threadgroup]]
#define LANE uint lane [[thread_index_in_simdgroup]]
#define SIMD uint simd [[simdgroup_index_in_threadgroup]]
#define GROUP uint group [[threadgroup_position_in_grid]]
#define BARRIER threadgroup_barrier(mem_flags::mem_threadgroup)

using In = device const float*;
using Out = device float*;
template <class Repaired, class Faulty> using choose = conditional_t<FIXED, Repaired, Faulty>;
