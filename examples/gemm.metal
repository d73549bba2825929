// c = a b in half precision with float sums, on simdgroup_matrix. All three are row-major.
// A group of 128 threads computes a 128 x 128 tile of c, and each of its SIMD groups a quarter of that.
// The rows and columns of c must be multiples of 128, and the depth of 32.
#include <metal_stdlib>
using namespace metal;

#define UNROLLED _Pragma("unroll")

constant constexpr uint TILE = 128, DEPTH = 32;
// Rows are padded by 16 bytes, so that the rows of an 8 x 8 block fall into different banks.
constant constexpr uint A_ROW = DEPTH + 8, B_ROW = TILE + 8;

kernel void gemm(device const half* a, device const half* b, device float* c, constant uint& columns, constant uint& depth,
                 uint2 group [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]],
                 uint simd [[simdgroup_index_in_threadgroup]]) {
    alignas(16) threadgroup half a_tile[TILE * A_ROW], b_tile[DEPTH * B_ROW];
    // Spelling out that these are multiples of 8 proves that the 16-byte loads are aligned.
    const uint n = columns & ~7, k = depth & ~7;
    const uint top = simd / 2 * 64, left = simd % 2 * 64;
    a += ulong(group.y * TILE + t / 4) * k + t % 4 * 8;
    b += ulong(t / 16) * n + group.x * TILE + t % 16 * 8;

    simdgroup_float8x8 sums[8][8];
    UNROLLED for (uint i = 0; i < 64; i++) sums[i / 8][i % 8] = make_filled_simdgroup_matrix<float, 8>(0);

    // The next tiles travel to registers while the present ones are multiplied.
    uint4 a_next[4], b_next[4];
    UNROLLED for (uint i = 0; i < 4; i++) {
        a_next[i] = *(device const uint4*)(a + 32 * i * k);
        b_next[i] = *(device const uint4*)(b + 8 * i * n);
    }
    for (uint done = DEPTH; done <= k; done += DEPTH) {
        UNROLLED for (uint i = 0; i < 4; i++) {
            *(threadgroup uint4*)(a_tile + (t / 4 + 32 * i) * A_ROW + t % 4 * 8) = a_next[i];
            *(threadgroup uint4*)(b_tile + (t / 16 + 8 * i) * B_ROW + t % 16 * 8) = b_next[i];
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (done < k) {
            a += DEPTH;
            b += DEPTH * n;
            UNROLLED for (uint i = 0; i < 4; i++) {
                a_next[i] = *(device const uint4*)(a + 32 * i * k);
                b_next[i] = *(device const uint4*)(b + 8 * i * n);
            }
        }
        UNROLLED for (uint step = 0; step < DEPTH; step += 8) {
            simdgroup_half8x8 rows[8], parts[8];
            UNROLLED for (uint i = 0; i < 8; i++) {
                simdgroup_load(rows[i], a_tile + (top + 8 * i) * A_ROW + step, A_ROW);
                simdgroup_load(parts[i], b_tile + step * B_ROW + left + 8 * i, B_ROW);
            }
            UNROLLED for (uint i = 0; i < 64; i++)
                simdgroup_multiply_accumulate(sums[i / 8][i % 8], rows[i / 8], parts[i % 8], sums[i / 8][i % 8]);
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    c += ulong(group.y * TILE + top) * n + group.x * TILE + left;
    UNROLLED for (uint i = 0; i < 64; i++) simdgroup_store(sums[i / 8][i % 8], c + i / 8 * 8 * n + i % 8 * 8, n);
}
