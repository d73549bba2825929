// The score of every unit query with every unit row. A group keeps a few rows in its cache while the queries pass.
#include "cosine_lanes.h"

kernel void all_scores(device const float* queries, device const float* rows, device float* scores,
                       constant uint& query_count, constant uint& row_count, constant uint& dimension,
                       constant ulong& stride, constant uint& rows_per_group, constant uint& queries_per_group,
                       uint2 group [[threadgroup_position_in_grid]], uint2 size [[threads_per_threadgroup]],
                       uint2 t [[thread_position_in_threadgroup]]) {
    uint lane = t.x % LANES, step = size.x / LANES * ROWS_AT_ONCE;
    uint query_end = min((group.y + 1) * queries_per_group, query_count);
    uint row_end = min((group.x + 1) * rows_per_group, row_count);
    for (uint query = group.y * queries_per_group; query < query_end; query++)
        for (uint row = group.x * rows_per_group + t.x / LANES * ROWS_AT_ONCE; row < row_end; row += step) {
            float found[ROWS_AT_ONCE];
            exact_scores(queries + ulong(query) * dimension, rows, row, row_count, dimension, lane, found);
            for (uint r = 0; r < ROWS_AT_ONCE; r++)
                if (lane == 0 && row + r < row_end) scores[query * stride + row + r] = found[r];
        }
}
