// A softmax that is right on most runs. `anymetal check` finds its race.
#include <metal_stdlib>
using namespace metal;

// One row for each group of up to 1,024 threads.
kernel void softmax(device const float* x, device float* out, uint i [[thread_position_in_grid]],
                    uint lane [[thread_index_in_simdgroup]], uint simd [[simdgroup_index_in_threadgroup]],
                    uint simds [[simdgroups_per_threadgroup]]) {
    threadgroup float scratch[32];
    float highest = simd_max(x[i]);
    if (lane == 0) scratch[simd] = highest;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    highest = simd_max(lane < simds ? scratch[lane] : -INFINITY);

    float weight = exp(x[i] - highest), sum = simd_sum(weight);
    if (lane == 0) scratch[simd] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = weight / simd_sum(lane < simds ? scratch[lane] : 0);
}
