// For each rule of the profiler's advice, a kernel that triggers it and a repaired one. advice_gains.py times them.
#include <metal_stdlib>
using namespace metal;

// ---- uncoalesced and bank-conflicts. An n x n matrix, in tiles of 32 x 32 for groups of 32 x 8 threads.

kernel void transpose_directly(device const float* in, device float* out, constant uint& n,
                               uint2 group [[threadgroup_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    uint2 corner = group * 32;
    for (uint row = local.y; row < 32; row += 8)
        out[(corner.x + local.x) * n + corner.y + row] = in[(corner.y + row) * n + corner.x + local.x];
}

template <uint PITCH>
kernel void transpose_in_tiles(device const float* in, device float* out, constant uint& n,
                               uint2 group [[threadgroup_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup float tile[32][PITCH];
    uint2 corner = group * 32;
    for (uint row = 0; row < 32; row += 8)
        tile[row + local.y][local.x] = in[(corner.y + row + local.y) * n + corner.x + local.x];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint row = 0; row < 32; row += 8)
        out[(corner.x + row + local.y) * n + corner.y + local.x] = tile[local.x][row + local.y];
}

template [[host_name("transpose_unpadded")]] kernel decltype(transpose_in_tiles<32>) transpose_in_tiles<32>;
template [[host_name("transpose_padded")]] kernel decltype(transpose_in_tiles<33>) transpose_in_tiles<33>;

// ---- divergence. Even elements take one long path, and odd ones another.

static float iterate(float x, bool is_even) {
    if (is_even) {
        for (uint step = 0; step < 256; step++) x = x * 0.99f + 0.5f;
    } else {
        for (uint step = 0; step < 256; step++) x = (x + 0.25f) * 0.98f;
    }
    return x;
}

kernel void branch_by_lane(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] = iterate(in[i], i % 2 == 0);
}

kernel void branch_by_simd_group(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    uint parity = i / 32 % 2, at = i / 64 * 64 + i % 32 * 2 + parity;
    out[at] = iterate(in[at], parity == 0);
}

// ---- contended-atomics. The sum of all elements.

kernel void sum_by_threads(device const float* in, device atomic_float* total, uint i [[thread_position_in_grid]]) {
    atomic_fetch_add_explicit(total, in[i], memory_order_relaxed);
}

kernel void sum_by_simd_groups(device const float* in, device atomic_float* total, uint i [[thread_position_in_grid]]) {
    float sum = simd_sum(in[i]);
    if (simd_is_first()) atomic_fetch_add_explicit(total, sum, memory_order_relaxed);
}

// ---- repeated-reads. c = a b for n x n matrices, in groups of 16 x 16 threads.

kernel void matmul_directly(device const float* a, device const float* b, device float* c, constant uint& n,
                            uint2 at [[thread_position_in_grid]]) {
    float sum = 0;
    for (uint k = 0; k < n; k++) sum += a[at.y * n + k] * b[k * n + at.x];
    c[at.y * n + at.x] = sum;
}

kernel void matmul_in_tiles(device const float* a, device const float* b, device float* c, constant uint& n,
                            uint2 at [[thread_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup float a_tile[16][16], b_tile[16][16];
    float sum = 0;
    for (uint start = 0; start < n; start += 16) {
        a_tile[local.y][local.x] = a[at.y * n + start + local.x];
        b_tile[local.y][local.x] = b[(start + local.y) * n + at.x];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint k = 0; k < 16; k++) sum += a_tile[local.y][k] * b_tile[k][local.x];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    c[at.y * n + at.x] = sum;
}

// ---- partial-simd-groups. Only the launch differs.

kernel void twice(device const float* in, device float* out, uint i [[thread_position_in_grid]]) {
    out[i] = 2 * in[i];
}
