// The epilogue as a pass of its own. It first adds up `parts` partial products, which lie one below another.
// `sums` may be `c`.
#include "epilogue.h"

constant constexpr uint ROWS = 4;  // for each thread, so that several loads are in flight

kernel void finish(device const float* sums, device const float* bias, device float* c,
                   constant uint& m, constant uint& n, constant uint& parts,
                   constant uint& sums_stride, constant uint& c_stride, uint2 at [[thread_position_in_grid]]) {
    uint top = at.y * ROWS;
    if (at.x >= n || top >= m) return;
    float totals[ROWS] = {};
    for (uint part = 0; part < parts; part++)
#pragma unroll
        for (uint i = 0; i < ROWS; i++) totals[i] += sums[(ulong(part) * m + min(top + i, m - 1)) * sums_stride + at.x];
#pragma unroll
    for (uint i = 0; i < ROWS; i++)
        if (top + i < m) c[ulong(top + i) * c_stride + at.x] = finished(totals[i], bias, at.x);
}
