// c = a b in float, row-major. A group makes a BM x BN tile, and each thread TM x TN of it, in blocks of 4 x 4.
// The next BK columns of a and rows of b are fetched while the present ones are multiplied.
// ALIGNED says that every row of the three starts and ends on 16 bytes.
#include "epilogue.h"

constant constexpr uint THREADS = BM * BN / (TM * TN);
// A SIMD group is 4 x 8 threads, so its reads of threadgroup memory touch few distinct words.
constant constexpr uint DOWN = 4, ACROSS = 8, SIMDS_ACROSS = BN / (ACROSS * TN);
constant constexpr uint A_FETCHES = BM * BK / 4 / THREADS, B_FETCHES = BN * BK / 4 / THREADS;
constant constexpr uint B_ROWS = THREADS / (BN / 4);  // in one fetch
constant constexpr uint A_STRIDE = BM + 4;  // The 4 keeps the transposing writes out of each other's banks.

using Unit = conditional_t<ALIGNED, float4, float>;
constant constexpr uint UNIT = ALIGNED ? 4 : 1;

// Four elements of a row that has `left` more. Those past its end are 0.
static float4 fetch(device const Unit* at, int left) {
    if (ALIGNED) return left > 0 ? float4(*at) : 0;
    float4 values;
    for (int k = 0; k < 4; k++) values[k] = k < left ? ((device const float*)at)[k] : 0;
    return values;
}

kernel void matmul(device const float* a, device const float* b, device const float* bias, device float* c,
                   constant uint& m, constant uint& n, constant uint& depth,
                   constant uint& a_stride, constant uint& b_stride, constant uint& c_stride,
                   uint2 tile [[threadgroup_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup float4 a_tiles[2][BK][A_STRIDE / 4], b_tiles[2][BK][BN / 4];
    uint t = local.x, lane = t % 32, simd = t / 32;
    uint own_row = simd / SIMDS_ACROSS * DOWN * (TM / 4) + (lane / 16 * 2 + lane % 2);
    uint own_column = simd % SIMDS_ACROSS * ACROSS * (TN / 4) + lane / 2 % ACROSS;

    // A thread fetches from the same columns of several rows. A row past the end of a repeats the last.
    uint a_column = t % (BK / 4) * 4, b_row = t / (BN / 4), b_column = tile.x * BN + t % (BN / 4) * 4;
    device const Unit *a_at[A_FETCHES], *b_at = (device const Unit*)b + ulong(b_row) * (b_stride / UNIT) + b_column / UNIT;
    for (uint f = 0; f < A_FETCHES; f++) {
        uint row = min(tile.y * BM + (t + f * THREADS) / (BK / 4), m - 1);
        a_at[f] = (device const Unit*)a + ulong(row) * (a_stride / UNIT) + a_column / UNIT;
    }
    ulong b_step = ulong(B_ROWS) * (b_stride / UNIT);
    int b_left = int(n) - int(b_column);
    float4 a_next[A_FETCHES], b_next[B_FETCHES], sums[TM][TN / 4] = {};

    for (int left = depth, side = 0; left > -BK; left -= BK, side ^= 1) {
#pragma unroll
        for (uint f = 0; f < A_FETCHES; f++) a_next[f] = fetch(a_at[f], left - int(a_column)), a_at[f] += BK / UNIT;
#pragma unroll
        for (uint f = 0; f < B_FETCHES; f++) b_next[f] = fetch(b_at, int(b_row + f * B_ROWS) < left ? b_left : 0), b_at += b_step;
        if (left < int(depth)) {
#pragma unroll
            for (uint k = 0; k < BK; k++) {
                float4 from_a[TM / 4], from_b[TN / 4];
#pragma unroll
                for (uint i = 0; i < TM / 4; i++) from_a[i] = a_tiles[side ^ 1][k][own_row + i * DOWN];
#pragma unroll
                for (uint j = 0; j < TN / 4; j++) from_b[j] = b_tiles[side ^ 1][k][own_column + j * ACROSS];
#pragma unroll
                for (uint i = 0; i < TM; i++)
#pragma unroll
                    for (uint j = 0; j < TN / 4; j++) sums[i][j] = fma(float4(from_a[i / 4][i % 4]), from_b[j], sums[i][j]);
            }
        }
#pragma unroll
        for (uint f = 0; f < A_FETCHES; f++)
#pragma unroll
            for (uint k = 0; k < 4; k++)
                ((threadgroup float*)a_tiles[side][a_column + k])[(t + f * THREADS) / (BK / 4)] = a_next[f][k];
#pragma unroll
        for (uint f = 0; f < B_FETCHES; f++) b_tiles[side][b_row + f * B_ROWS][t % (BN / 4)] = b_next[f];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }

#pragma unroll
    for (uint i = 0; i < TM; i++)
#pragma unroll
        for (uint j = 0; j < TN / 4; j++) {
            uint row = tile.y * BM + 4 * (own_row + i / 4 * DOWN) + i % 4, quad = tile.x * (BN / 4) + own_column + j * ACROSS;
            if (row >= m) continue;
            float4 values = sums[i][j];
#pragma unroll
            for (uint k = 0; k < 4; k++) values[k] = finished(values[k], bias, min(4 * quad + k, n - 1));
            if (ALIGNED && 4 * quad < n) ((device float4*)c)[ulong(row) * (c_stride / 4) + quad] = values;
            for (uint k = 0; k < 4 && !ALIGNED; k++)
                if (4 * quad + k < n) c[ulong(row) * c_stride + 4 * quad + k] = values[k];
        }
}
