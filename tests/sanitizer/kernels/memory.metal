// Faulty kernels. FIXED repairs each, and a comment names the kind of finding that belongs on its line.
#include "common.h"

// run: x=random:127x513 bias=random:513 rows=127 columns=513 threads=528,128 group_size=16,16
kernel void bias_guards_only_columns(device float* x, device const float* bias, constant uint& rows, constant uint& columns,
                                     uint2 at [[thread_position_in_grid]]) {
    if (at.x >= columns || (FIXED && at.y >= rows)) return;
    x[at.y * columns + at.x] += bias[at.x];  // out-of-bounds
}

// run: x=random:33 out=empty:33 n=33 threads=64
kernel void guard_is_off_by_one(In x, Out out, constant uint& n, GLOBAL) {
    if (FIXED ? i < n : i <= n) out[i] = 1;  // out-of-bounds
}

// run: x=random:40 out=empty:40 threads=40
kernel void stencil_reads_before_the_start(In x, Out out, GLOBAL) {
    int left = FIXED ? max(int(i) - 1, 0) : int(i) - 1;
    out[i] = x[i] - x[left];  // out-of-bounds
}

// run: x=random:30 out=empty:8 threads=8
kernel void vector_load_past_a_ragged_end(In x, Out out, GLOBAL) {
    if (FIXED && 4 * i + 4 > 30) return;
    float4 v = ((device const float4*)x)[i];  // out-of-bounds
    out[i] = v.x + v.w;
}

// run: x=random:65 out=empty:65 threads=65 group_size=65
kernel void tile_overruns_into_its_neighbour(In x, Out out, GLOBAL) {
    threadgroup float tile[FIXED ? 65 : 64], neighbour[65];
    neighbour[i] = 1;
    tile[i] = x[i];  // out-of-bounds
    out[i] = neighbour[i];
}

// run: out=empty:40 threads=40 group_size=40 threadgroup_memory=80
kernel void threadgroup_length_is_for_halves(Out out, threadgroup choose<half, float>* room, GLOBAL) {
    room[i] = 1;  // out-of-bounds
    out[i] = 0;
}

// run: x=random:8 out=empty:1 n=5 threads=1
kernel void local_array_is_too_short(In x, Out out, constant uint& n) {
    float window[FIXED ? 5 : 4];
    for (uint k = 0; k < n; k++) window[k] = x[k];  // out-of-bounds
    *out = window[0];
}

// run: out=empty:1 threads=1
kernel void constant_index_past_a_local_array(Out out) {
    float weights[3] = {1, 2, 3};
    *out = weights[FIXED ? 2 : 3];  // out-of-bounds
}

constant float table[4] = {1, 2, 3, 4};

// run: out=empty:8 threads=8
kernel void table_lookup_is_unmasked(Out out, GLOBAL) {
    out[i] = table[FIXED ? i & 3 : i];  // out-of-bounds
}

struct Rows {
    device float* start;
    uint stride;
    void clear(uint row) const { start[row * stride] = 0; }  // out-of-bounds
};

// run: out=zeros:4x6 threads=4
kernel void overrun_inside_a_method(Out out, GLOBAL) {
    Rows rows[2] = {{out, 1}, {out, FIXED ? 6u : 8u}};
    rows[i % 2].clear(i);
}

// run: values=arange:300 counts=zeros:256 threads=300
kernel void histogram_bin_is_unclamped(device const uint* values, device atomic_uint* counts, GLOBAL) {
    atomic_fetch_add_explicit(&counts[FIXED ? min(values[i], 255u) : values[i]], 1, memory_order_relaxed);  // out-of-bounds
}

// run: x=random:8x7 out=empty:8x8 threads=32 group_size=32
kernel void matrix_load_with_the_wrong_stride(In x, Out out) {
    simdgroup_float8x8 m;
    simdgroup_load(m, x, FIXED ? 6 : 8);  // out-of-bounds
    simdgroup_store(m, out, 8);
}

// run: x=random:64 out=empty:8 threads=8
kernel void vector_load_at_an_odd_element(In x, Out out, GLOBAL) {
    float4 v = *(device const choose<packed_float4, float4>*)(x + 5 * i);  // misaligned
    out[i] = v.x + v.y;
}

// run: blocks=random:180 out=empty:10 threads=10
kernel void word_in_an_18_byte_block(device const uchar* blocks, Out out, GLOBAL) {
    out[i] = *(device const choose<ushort, uint>*)(blocks + 18 * i + 4);  // misaligned
}

// run: out=empty:64 threads=64 group_size=64
kernel void only_half_of_the_tile_is_filled(Out out, GLOBAL) {
    threadgroup float tile[64];
    if (FIXED || i < 32) tile[i] = i;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float mirrored = tile[63 - i];  // uninitialized
    out[i] = 2 * mirrored;
}

// run: x=random:96 out=empty:1 threads=96 group_size=96
kernel void partial_sums_of_absent_simd_groups(In x, Out out, GLOBAL, LANE, SIMD) {
    threadgroup float partial[32];
    float own = simd_sum(x[i]);
    if (lane == 0) partial[simd] = own;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float read = partial[lane];  // uninitialized
    float total = simd_sum(FIXED ? select(0.0f, read, lane < 3) : read);
    if (i == 0) *out = total;
}

// run: x=random:33 out=empty:33 threads=33
kernel void accumulates_into_an_empty_buffer(In x, Out out, GLOBAL) {
    if (FIXED) out[i] = 0;
    out[i] += x[i];  // uninitialized
}

// run: out=empty:1 threads=64 group_size=64
kernel void counter_is_never_cleared(Out out, GLOBAL) {
    threadgroup atomic_uint count;
    if (FIXED && i == 0) atomic_store_explicit(&count, 0, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);  // uninitialized
}

// run: out=zeros:128 threads=128 group_size=64
kernel void counts_on_what_the_last_group_left(Out out, GLOBAL, LOCAL) {
    threadgroup int flag;
    if (FIXED ? t == 0 : i == 0) flag = 1;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (flag) out[i] = 1;  // uninitialized
}
