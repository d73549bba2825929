// Six classic kernels. benchmarks/ has the same six in CUDA C, and three of them in OpenCL C.
#include <metal_stdlib>
using namespace metal;

#ifndef TILE
#define TILE 16
#endif

kernel void saxpy(device const float* x, device float* y, constant float& a, constant uint& n,
                  uint i [[thread_position_in_grid]]) {
    if (i < n) y[i] = a * x[i] + y[i];
}

// c = a b for n x n matrices, in whole groups of TILE x TILE threads.
kernel void matmul(device const float* a, device const float* b, device float* c, constant uint& n,
                   uint2 at [[thread_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup float a_tile[TILE][TILE], b_tile[TILE][TILE];
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        a_tile[local.y][local.x] = at.y < n && start + local.x < n ? a[at.y * n + start + local.x] : 0;
        b_tile[local.y][local.x] = at.x < n && start + local.y < n ? b[(start + local.y) * n + at.x] : 0;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint k = 0; k < TILE; k++) sum += a_tile[local.y][k] * b_tile[k][local.x];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (at.x < n && at.y < n) c[at.y * n + at.x] = sum;
}

// One partial sum for each whole group of 256 threads.
kernel void tree_sum(device const float* x, device float* sums, constant uint& n,
                     uint i [[thread_position_in_grid]], uint local [[thread_position_in_threadgroup]],
                     uint group [[threadgroup_position_in_grid]], uint size [[threads_per_threadgroup]]) {
    threadgroup float partial[256];
    partial[local] = i < n ? x[i] : 0;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint stride = size / 2; stride > 0; stride /= 2) {
        if (local < stride) partial[local] += partial[local + stride];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (local == 0) sums[group] = partial[0];
}

// The same result from SIMD-group sums.
kernel void simd_sums(device const float* x, device float* sums, constant uint& n,
                      uint i [[thread_position_in_grid]], uint group [[threadgroup_position_in_grid]],
                      uint lane [[thread_index_in_simdgroup]], uint simd [[simdgroup_index_in_threadgroup]],
                      uint simds [[simdgroups_per_threadgroup]]) {
    threadgroup float partial[32];
    float sum = simd_sum(i < n ? x[i] : 0.0f);
    if (lane == 0) partial[simd] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (simd == 0) {
        sum = simd_sum(lane < simds ? partial[lane] : 0.0f);
        if (lane == 0) sums[group] = sum;
    }
}

// Adds the counts of the bytes in `data` to 256 bins. Whole groups of 256 threads stride over it.
kernel void histogram(device const uchar* data, device atomic_uint* bins, constant uint& n,
                      uint i [[thread_position_in_grid]], uint local [[thread_position_in_threadgroup]],
                      uint total [[threads_per_grid]]) {
    threadgroup atomic_uint counts[256];
    atomic_store_explicit(&counts[local], 0, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint at = i; at < n; at += total) atomic_fetch_add_explicit(&counts[data[at]], 1, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    atomic_fetch_add_explicit(&bins[local], atomic_load_explicit(&counts[local], memory_order_relaxed), memory_order_relaxed);
}

// The mean of each cell of an n x n grid and its four neighbours, with the edges clamped.
kernel void stencil(device const float* cells, device float* next, constant int& n,
                    uint2 at [[thread_position_in_grid]]) {
    int x = at.x, y = at.y;
    if (x >= n || y >= n) return;
    next[y * n + x] = 0.2f * (cells[y * n + x] + cells[y * n + max(x - 1, 0)] + cells[y * n + min(x + 1, n - 1)] +
                              cells[max(y - 1, 0) * n + x] + cells[min(y + 1, n - 1) * n + x]);
}
