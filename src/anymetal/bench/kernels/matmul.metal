#include <metal_stdlib>
using namespace metal;

// Row-major c[m][n] = a[m][k] * b[k][n], with one thread for each element of c.

kernel void naive(device const float* a [[buffer(0)]], device const float* b [[buffer(1)]],
                  device float* c [[buffer(2)]], constant uint& m [[buffer(3)]], constant uint& n [[buffer(4)]],
                  constant uint& k [[buffer(5)]], uint2 at [[thread_position_in_grid]]) {
  if (at.y >= m || at.x >= n) return;
  float sum = 0;
  for (uint i = 0; i < k; i++) sum += a[at.y * k + i] * b[i * n + at.x];
  c[at.y * n + at.x] = sum;
}

template <uint TILE>
kernel void tiled(device const float* a [[buffer(0)]], device const float* b [[buffer(1)]],
                  device float* c [[buffer(2)]], constant uint& m [[buffer(3)]], constant uint& n [[buffer(4)]],
                  constant uint& k [[buffer(5)]], uint2 at [[thread_position_in_grid]],
                  uint2 own [[thread_position_in_threadgroup]]) {
  threadgroup float left[TILE][TILE];
  threadgroup float right[TILE][TILE];
  float sum = 0;
  for (uint start = 0; start < k; start += TILE) {
    left[own.y][own.x] = at.y < m && start + own.x < k ? a[at.y * k + start + own.x] : 0.0f;
    right[own.y][own.x] = at.x < n && start + own.y < k ? b[(start + own.y) * n + at.x] : 0.0f;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = 0; i < TILE; i++) sum += left[own.y][i] * right[i][own.x];
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  if (at.y < m && at.x < n) c[at.y * n + at.x] = sum;
}

template [[host_name("tiled8")]] kernel decltype(tiled<8>) tiled<8>;
template [[host_name("tiled16")]] kernel decltype(tiled<16>) tiled<16>;
template [[host_name("tiled32")]] kernel decltype(tiled<32>) tiled<32>;
