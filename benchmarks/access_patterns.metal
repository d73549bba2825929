// Ways to walk through memory, which versus_ncu.py counts beside Nsight Compute.
#include <metal_stdlib>
using namespace metal;

kernel void strided(device const float* in, device float* out, constant uint& stride, uint i [[thread_position_in_grid]]) {
    out[i] = in[i * stride];
}

kernel void misaligned(device const float* in, device float* out, constant uint& offset, uint i [[thread_position_in_grid]]) {
    out[i] = in[i + offset];
}

kernel void gather(device const float* in, device const uint* indices, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] = in[indices[i]];
}

// Vectors in both address spaces. Lanes read every other one of the tile.
kernel void vectors(device const float4* in, device float4* out, uint i [[thread_position_in_grid]],
                    uint local [[thread_position_in_threadgroup]]) {
    threadgroup float4 tile[256];
    tile[local] = in[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = tile[local * 2 % 256];
}

// Bank conflicts that depend on the data.
kernel void look_up(device const float* table, device const uchar* codes, device float* out,
                    uint i [[thread_position_in_grid]], uint local [[thread_position_in_threadgroup]]) {
    threadgroup float copy[256];
    copy[local] = table[local];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = copy[codes[i]];
}

// A tree reduction whose lanes spread out at each level.
kernel void interleaved_sum(device const float* x, device float* sums, uint i [[thread_position_in_grid]],
                            uint local [[thread_position_in_threadgroup]], uint group [[threadgroup_position_in_grid]],
                            uint size [[threads_per_threadgroup]]) {
    threadgroup float partial[256];
    partial[local] = x[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint stride = 1; stride < size; stride *= 2) {
        uint at = 2 * stride * local;
        if (at < size) partial[at] += partial[at + stride];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (local == 0) sums[group] = partial[0];
}

// Wide reads that lanes share, as in a matmul with a tile of results for each thread.
kernel void shared_vectors(device const float4* in, device float4* out, uint i [[thread_position_in_grid]],
                           uint local [[thread_position_in_threadgroup]]) {
    threadgroup float4 tile[256];
    tile[local] = in[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = tile[local / 16 * 8] + tile[local % 16 * 2] + tile[local / 2 * 2];
}

struct Particle { packed_float3 position; half2 weights; };

// Some members of an array of structs, in a loop whose length differs between lanes.
kernel void particles(device const Particle* in, device float* out, uint i [[thread_position_in_grid]]) {
    float sum = 0;
    for (uint step = 0; step <= i % 3; step++) sum += in[i ^ step * 64].position.y * in[i ^ step * 64].weights.x;
    out[i] = sum;
}
