// Faulty kernels. FIXED repairs each, and a comment names the kind of finding that belongs on its line.
#include "common.h"

// run: x=random:20 out=empty:1 threads=20 group_size=20
kernel void reduction_in_a_partial_simd_group(In x, Out out, GLOBAL) {
    float sum = x[i];
    for (uint span = 16; span > 0; span /= 2) {
        float other = simd_shuffle_down(sum, span);  // inactive-lane
        sum += !FIXED || i + span < 20 ? other : 0;
    }
    if (i == 0) *out = sum;
}

// run: x=random:32 out=zeros:32 threads=32 group_size=32
kernel void broadcast_from_a_lane_that_returned(In x, Out out, GLOBAL) {
    if (i == 0) return;
    out[i] = FIXED ? simd_broadcast_first(x[i]) : simd_broadcast(x[i], 0);  // inactive-lane
}

// run: x=random:32 out=zeros:32 threads=32 group_size=32
kernel void shuffle_in_a_branch_decides_another(In x, Out out, GLOBAL) {
    if (i % 2) return;
    float pair[2] = {x[i], simd_shuffle_xor(x[i], FIXED ? 2 : 1)};  // inactive-lane
    if (pair[i / 2 % 2] > 0.5f) out[i] = 1;
}

// run: x=random:64 out=empty:5 stride=1073741824 threads=5
kernel void batch_offset_in_int(In x, Out out, constant int& stride, GLOBAL) {
    using Index = choose<long, int>;
    Index offset = Index(i) * stride;  // index-overflow
    out[i] = offset >= 0 && offset < 64 ? x[offset] : 0;
}

// run: x=random:70000 out=empty:70 threads=70
kernel void positions_in_short(In x, Out out, GLOBAL) {
    choose<int, short> position = 1000 * i;  // index-overflow
    out[i] = position < 0 ? 0 : x[position];
}

// run: x=random:70000 out=empty:2 threads=2 group_size=2
kernel void positions_in_a_short_array(In x, Out out, GLOBAL) {
    threadgroup choose<uint, ushort> order[2];
    order[i] = 69000 + i;  // index-overflow
    BARRIER;
    out[i] = x[order[1 - i]];
}

// run: x=random:300 out=empty:1 n=300 threads=1
kernel void counter_in_uchar(In x, Out out, constant uint& n) {
    choose<uint, uchar> at = 0;
    float sum = 0;
    for (uint k = 0; k < n; k++) {
        sum += x[at];
        at++;  // index-overflow
    }
    *out = sum;
}

// run: x=random:8 out=empty:1 offset=4294967299 threads=1
kernel void long_offset_passed_as_uint(In x, Out out, constant ulong& offset) {
    choose<ulong, uint> at = offset;  // index-overflow
    *out = at < 8 ? x[at] : 0;
}

// run: x=arange:300 out=empty:300 threads=300
kernel void half_square_overflows(In x, Out out, GLOBAL) {
    choose<float, half> v = x[i];
    out[i] = v * v;  // non-finite
}

// run: x=arange:100 out=empty:100 threads=100
kernel void softmax_without_its_maximum(In x, Out out, GLOBAL) {
    float weight = exp(x[i] - (FIXED ? 99 : 0));  // non-finite
    out[i] = weight / 2 + weight;
}

// run: x=zeros:4 out=empty:4 threads=4
kernel void norm_of_zeros(In x, Out out, GLOBAL) {
    float scale = rsqrt(x[i] * x[i] + (FIXED ? 1e-5f : 0));  // non-finite
    out[i] = x[i] * scale;
}

// run: out=empty:32 threads=32 group_size=32
kernel void half_simd_sum_overflows(Out out, GLOBAL) {
    out[i] = simd_sum(choose<float, half>(3000));  // non-finite
}

// run: x=[1,-30,10,10.25] out=empty:4 threads=4
kernel void gelu(In x, Out out, GLOBAL) {
    float inner = 0.7978846f * (x[i] + 0.044715f * x[i] * x[i] * x[i]);
    out[i] = 0.5f * x[i] * (1 + (FIXED ? precise::tanh(inner) : tanh(inner)));  // fast-math
}

// run: out=empty:1 n=4 threads=1
kernel void unsigned_countdown(Out out, constant int& n) {
    float sum = 0;
    for (choose<int, uint> k = n; k >= 0; k--) {  // hang
        for (int inner = 0; inner < n; inner++) sum += 1;
    }
    *out = sum;
}

// run: out=empty:1 n=4 threads=1
kernel void inner_loop_steps_the_outer_counter(Out out, constant uint& n) {
    float sum = 0;
    for (uint row = 0; row < n; row++) {
        for (uint column = 0; column < n; FIXED ? column++ : row++) sum += 1;  // hang
    }
    *out = sum;
}

// run: flags=zeros:2 threads=2 group_size=1
kernel void waits_for_a_later_group(device atomic_uint* flags, GROUP) {
    atomic_store_explicit(&flags[group], 1, memory_order_relaxed);
    while (!atomic_load_explicit(&flags[FIXED ? 0 : 1], memory_order_relaxed)) {}  // hang
}
