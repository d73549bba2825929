// c = a b for narrow formats, with simdgroup_matrix and nothing of Metal 4.
// A group of four SIMD groups makes a 64 x 64 tile. A step is one scaled block deep, and is widened into threadgroup
// memory while the next is fetched. Rows start on 16 bytes and are padded to them with zeros.
#include "epilogue.h"
#include "formats.h"

using Factor = conditional_t<B_FORMAT == BF16, bfloat, half>;
constant constexpr uint TILE = 64, DEPTH = SCALED_BLOCK, THREADS = 128, FETCHES = TILE * DEPTH / 8 / THREADS;
constant constexpr uint A_PITCH = DEPTH + 8, B_PITCH = TILE + 8;  // The 8 puts neighbouring rows in other banks.
constant constexpr bool SCALED = A_SCALED || B_SCALED;

// Eight elements of a row, or zeros outside the matrix.
template <uint FORMAT> static uint4 fetched(device const uchar* x, uint stride, uint2 place, uint2 size) {
    if (place.x >= size.x || place.y >= size.y) return 0;
    ulong index = ulong(place.y) * (stride / 8) + place.x / 8;
    if (bits_of(FORMAT) == 16) return ((device const uint4*)x)[index];
    if (bits_of(FORMAT) == 8) return uint4(((device const uint2*)x)[index], 0, 0);
    return uint4(((device const uint*)x)[index], 0, 0, 0);
}

kernel void matmul(device const uchar* a, device const uchar* a_scales, device const uchar* b, device const uchar* b_scales,
                   device const float* bias, device float* c, constant uint& m, constant uint& n, constant uint& depth,
                   constant uint& a_stride, constant uint& a_scales_stride, constant uint& b_stride,
                   constant uint& b_scales_stride, constant uint& c_stride, uint2 tile [[threadgroup_position_in_grid]],
                   uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
    threadgroup uint4 a_tile[TILE * A_PITCH / 8], b_tile[DEPTH * B_PITCH / 8];
    uint2 corner = tile * TILE, quarter = uint2(simd % 2, simd / 2) * 32, own = corner + quarter + place_in_matrix(lane);
    uint t = 32 * simd + lane;
    uint4 a_next[FETCHES] = {}, b_next[FETCHES] = {};
    float2 sums[4][4] = {};

    for (uint next = 0; next < depth + DEPTH; next += DEPTH) {
#pragma unroll
        for (uint f = 0; f < FETCHES; f++) {
            uint2 in_a = uint2(t % 4 * 8, t / 4 + 32 * f), in_b = uint2(t % 8 * 8, t / 8 + 16 * f);
            a_tile[(in_a.y * A_PITCH + in_a.x) / 8] = widened<A_FORMAT>(a_next[f]);
            b_tile[(in_b.y * B_PITCH + in_b.x) / 8] = widened<B_FORMAT>(b_next[f]);
            a_next[f] = fetched<A_FORMAT>(a, a_stride, in_a + uint2(next, corner.y), uint2(depth, m));
            b_next[f] = fetched<B_FORMAT>(b, b_stride, in_b + uint2(corner.x, next), uint2(n, depth));
        }
        if (next == 0) continue;
        threadgroup_barrier(mem_flags::mem_threadgroup);

        // Scales may be far outside half's range, so they multiply a block's float sums instead of its elements.
        simdgroup_float8x8 block[4][4];
#pragma unroll
        for (uint i = 0; i < 32; i++) block[i / 8][i / 2 % 4].thread_elements()[i % 2] = SCALED ? 0 : sums[i / 8][i / 2 % 4][i % 2];
#pragma unroll
        for (uint k = 0; k < DEPTH; k += 8) {
            simdgroup_matrix<Factor, 8, 8> from_a[4], from_b[4];
#pragma unroll
            for (uint i = 0; i < 4; i++) {
                simdgroup_load(from_a[i], (threadgroup const Factor*)a_tile + (quarter.y + 8 * i) * A_PITCH + k, A_PITCH);
                simdgroup_load(from_b[i], (threadgroup const Factor*)b_tile + k * B_PITCH + quarter.x + 8 * i, B_PITCH);
            }
#pragma unroll
            for (uint i = 0; i < 16; i++)
                simdgroup_multiply_accumulate(block[i / 4][i % 4], from_a[i / 4], from_b[i % 4], block[i / 4][i % 4]);
        }
#pragma unroll
        for (uint index = 0; index < 32; index++) {
            uint i = index / 8, j = index / 2 % 4, e = index % 2, step = next / DEPTH - 1;
            float sum = block[i][j].thread_elements()[e], scale = 1;
            if (A_SCALED) scale *= scale_of(a_scales[ulong(min(own.y + 8 * i, m - 1)) * a_scales_stride + step]);
            if (B_SCALED) scale *= scale_of(b_scales[ulong(step) * b_scales_stride + min(own.x + 8 * j + e, n - 1)]);
            sums[i][j][e] = SCALED ? fma(sum, scale, sums[i][j][e]) : sum;
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }

#pragma unroll
    for (uint index = 0; index < 32; index++) {
        uint i = index / 8, j = index / 2 % 4, e = index % 2, row = own.y + 8 * i, column = own.x + 8 * j + e;
        if (row < m && column < n) c[ulong(row) * c_stride + column] = finished(sums[i][j][e], bias, column);
    }
}
