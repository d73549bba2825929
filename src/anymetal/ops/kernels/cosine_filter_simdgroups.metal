// The first pass without Metal 4. A group multiplies 64 queries by 64 rows, and each of its 4 SIMD groups a quarter.
// It keeps the highest product of each query with each BLOCK of rows. `depth` is a multiple of 8.
#include "cosine_codes.h"

static_assert(TILE_QUERIES == 64 && TILE_ROWS == 64, "the tile is fixed");
constant constexpr uint SIDE = 64, THREADS = 128, STEP = 32, PACKS = STEP / 8, FETCHES = SIDE * PACKS / THREADS;
// The padding keeps a matrix's rows out of each other's banks.
constant constexpr uint STRIDE = STEP + 8, PRODUCT_STRIDE = SIDE + 1;

// Eight codes of a tile's vector. A vector past the end repeats the last, and codes past the end are 0.
inline uint4 fetch(device const half* vectors, uint count, uint depth, uint tile, uint start, uint pack) {
    uint vector = min(tile * SIDE + pack / PACKS, count - 1), column = start / 8 + pack % PACKS;
    if (column >= depth / 8) return 0;
    return ((device const uint4*)vectors)[ulong(vector) * (depth / 8) + column];
}

kernel void filter(device const half* queries, device const half* rows, device ushort* levels,
                   constant uint& query_count, constant uint& row_count, constant uint& depth,
                   uint2 tile [[threadgroup_position_in_grid]], uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup uint4 left[SIDE][STRIDE / 8], right[SIDE][STRIDE / 8];
    threadgroup float products[SIDE][PRODUCT_STRIDE];
    uint t = local.x, own_query = t / 64 * 32, own_row = t / 32 % 2 * 32;
    simdgroup_float8x8 sums[4][4];
#pragma unroll
    for (uint i = 0; i < 16; i++) sums[i / 4][i % 4] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f);

    for (uint start = 0; start < depth; start += STEP) {
#pragma unroll
        for (uint f = 0; f < FETCHES; f++) {
            uint pack = t + f * THREADS;
            left[pack / PACKS][pack % PACKS] = fetch(queries, query_count, depth, tile.x, start, pack);
            right[pack / PACKS][pack % PACKS] = fetch(rows, row_count, depth, tile.y, start, pack);
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint k = 0; k < PACKS; k++) {
            simdgroup_half8x8 a[4], b[4];
#pragma unroll
            for (uint i = 0; i < 4; i++) {
                simdgroup_load(a[i], (threadgroup const half*)&left[own_query + 8 * i][k], STRIDE);
                simdgroup_load(b[i], (threadgroup const half*)&right[own_row + 8 * i][k], STRIDE, ulong2(0), true);
            }
#pragma unroll
            for (uint i = 0; i < 16; i++) simdgroup_multiply_accumulate(sums[i / 4][i % 4], a[i / 4], b[i % 4], sums[i / 4][i % 4]);
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
#pragma unroll
    for (uint i = 0; i < 16; i++)
        simdgroup_store(sums[i / 4][i % 4], &products[own_query + i / 4 * 8][own_row + i % 4 * 8], PRODUCT_STRIDE);
    threadgroup_barrier(mem_flags::mem_threadgroup);

    constexpr uint BLOCKS = SIDE / BLOCK;
    uint blocks = (row_count + BLOCK - 1) / BLOCK;
    for (uint i = t; i < SIDE * BLOCKS; i += THREADS) {
        float highest = -INFINITY;
        for (uint r = 0; r < BLOCK; r++) highest = fmax(highest, products[i / BLOCKS][i % BLOCKS * BLOCK + r]);
        uint query = tile.x * SIDE + i / BLOCKS, block = tile.y * BLOCKS + i % BLOCKS;
        if (query < query_count && block < blocks) levels[ulong(query) * blocks + block] = level_of_product<half>(highest);
    }
}
