// A reduction whose lanes read neighbouring packs, DEPTH at a time. Each group leaves one total.
#include "elements.h"

kernel void strided_totals(device const T* x, device A* totals, constant ulong& count,
                           uint group [[threadgroup_position_in_grid]], uint groups [[threadgroups_per_grid]],
                           uint t [[thread_position_in_threadgroup]]) {
    threadgroup A shared[GROUP];
    auto packs = (device const Pack*)x;
    A own[PACK];
    for (uint k = 0; k < PACK; k++) own[k] = COMBINE::neutral();
    ulong whole = count / PACK, step = ulong(groups) * GROUP * DEPTH, at = ulong(group) * GROUP * DEPTH + t;
    for (; at + (DEPTH - 1) * GROUP < whole; at += step) {
        Pack read[DEPTH];
#pragma unroll
        for (uint d = 0; d < DEPTH; d++) read[d] = packs[at + d * GROUP];
#pragma unroll
        for (uint d = 0; d < DEPTH; d++)
            for (uint k = 0; k < PACK; k++) own[k] = COMBINE::of(own[k], A(read[d].at[k]));
    }
    for (; at < whole; at += GROUP) {
        Pack read = packs[at];
        for (uint k = 0; k < PACK; k++) own[k] = COMBINE::of(own[k], A(read.at[k]));
    }
    A total = group == 0 && t < count % PACK ? A(x[whole * PACK + t]) : COMBINE::neutral();
    for (uint k = 0; k < PACK; k++) total = COMBINE::of(total, own[k]);

    for (uint span = GROUP / 2; span > 0; span /= 2) {
        if (t >= span && t < 2 * span) shared[t] = total;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (t < span) total = COMBINE::of(total, shared[t + span]);
    }
    if (t == 0) totals[group] = total;
}
