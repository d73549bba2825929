// Sums over a vector in one fixed order, so that a score's bits depend on nothing but its two vectors.
// There are 32 partial sums. The host defines LANES: 32 where a SIMD group shares them, 1 where a thread has them all.
#pragma once
#include <metal_stdlib>
using namespace metal;

constant constexpr uint PARTS = 32, OWN_PARTS = PARTS / LANES;
constant constexpr uint ROWS_AT_ONCE = LANES == 1 ? 2 : 4;
constant constexpr float NO_SCORE = -2;

// Calls visit(part, i) for this thread's components.
template <class Visit> inline void for_own_components(uint dimension, uint lane, Visit visit) {
    uint whole = dimension / PARTS * PARTS;
#if LANES > 1
#pragma unroll 8
#endif
    for (ulong first = 0; first < whole; first += PARTS)
        for (uint part = 0; part < OWN_PARTS; part++) visit(part, first + lane + part);
    if (whole < dimension)
        for (uint part = 0; part < OWN_PARTS; part++)
            if (whole + lane + part < dimension) visit(part, whole + lane + part);
}

template <uint SPAN = PARTS / 2> inline float total(thread float* parts) {
    if (LANES > 1) parts[0] += simd_shuffle_xor(parts[0], SPAN);
    else for (uint part = 0; part < SPAN; part++) parts[part] += parts[part + SPAN];
    return total<SPAN / 2>(parts);
}
template <> inline float total<0>(thread float* parts) { return parts[0]; }

struct Products {
    device const float *query, *rows[ROWS_AT_ONCE];
    thread float (*parts)[OWN_PARTS];
    void operator()(uint part, ulong i) const {
        for (uint r = 0; r < ROWS_AT_ONCE; r++) parts[r][part] = fma(query[i], rows[r][i], parts[r][part]);
    }
};

// The scores of a unit query and the unit rows from `first`. A row past the end repeats the last.
inline void exact_scores(device const float* query, device const float* rows, uint first, uint count, uint dimension,
                         uint lane, thread float* scores) {
    float parts[ROWS_AT_ONCE][OWN_PARTS] = {};
    Products products = {query, {}, parts};
    for (uint r = 0; r < ROWS_AT_ONCE; r++) products.rows[r] = rows + ulong(min(first + r, count - 1)) * dimension;
    for_own_components(dimension, lane, products);
#pragma unroll
    for (uint r = 0; r < ROWS_AT_ONCE; r++) {
        float sum = total(parts[r]);
        scores[r] = isnan(sum) ? NO_SCORE : clamp(sum, -1.0f, 1.0f);
    }
}
