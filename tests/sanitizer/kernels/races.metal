// Faulty kernels. FIXED repairs each, and a comment names the kind of finding that belongs on its line.
// A race has two lines, and either may be the finding's own.
#include "common.h"

// run: x=random:128 out=empty:128 threads=128 group_size=128
kernel void scratch_reused_for_a_maximum_and_a_sum(In x, Out out, GLOBAL, LANE, SIMD) {
    threadgroup float scratch[4];
    float highest = simd_max(x[i]);
    if (lane == 0) scratch[simd] = highest;
    BARRIER;
    highest = simd_max(scratch[lane % 4]);  // race
    if (FIXED) BARRIER;
    float sum = simd_sum(exp(x[i] - highest));
    if (lane == 0) scratch[simd] = sum;  // race
    BARRIER;
    out[i] = exp(x[i] - highest) / (scratch[0] + scratch[1] + scratch[2] + scratch[3]);
}

// run: x=random:64 out=empty:64 threads=64 group_size=64
kernel void reverse_with_no_barrier(In x, Out out, GLOBAL) {
    threadgroup float tile[64];
    tile[i] = 0;
    BARRIER;
    tile[i] = x[i];  // race
    if (FIXED) BARRIER;
    out[i] = tile[63 - i];  // race
}

// run: x=random:256 out=empty:1 threads=256 group_size=256
kernel void tree_sum_without_the_inner_barrier(In x, Out out, GLOBAL) {
    threadgroup float partial[256];
    partial[i] = x[i];
    BARRIER;
    for (uint stride = 128; stride > 0; stride /= 2) {
        if (i < stride) partial[i] += partial[i + stride];  // race
        if (FIXED) BARRIER;
    }
    if (i == 0) *out = partial[0];
}

// run: x=random:256 out=empty:64 threads=64 group_size=64
kernel void tile_is_refilled_while_it_is_read(In x, Out out, GLOBAL) {
    threadgroup float tile[64];
    float sum = 0;
    for (uint start = 0; start < 256; start += 64) {
        tile[i] = x[start + i];  // race
        BARRIER;
        for (uint k = 0; k < 64; k++) sum += tile[k];  // race
        if (FIXED) BARRIER;
    }
    out[i] = sum;
}

// run: x=random:64 out=empty:64 threads=64 group_size=64
kernel void scan_in_place(In x, Out out, GLOBAL) {
    threadgroup float sums[64];
    sums[i] = x[i];
    for (uint span = 1; span < 64; span *= 2) {
        BARRIER;
        float before = i >= span ? sums[i - span] : 0;  // race
        if (FIXED) BARRIER;
        sums[i] += before;  // race
    }
    out[i] = sums[i];
}

// run: x=random:16 out=zeros:1 threads=16
kernel void lanes_add_to_one_place(In x, Out out, GLOBAL) {
    if (FIXED) atomic_fetch_add_explicit((device atomic_float*)out, x[i], memory_order_relaxed);
    else *out += x[i];  // race
}

// run: x=random:96 out=zeros:3 threads=96 group_size=32
kernel void groups_write_one_result(In x, Out out, GLOBAL, LANE, GROUP) {
    float sum = simd_sum(x[i]);
    if (lane == 0) out[FIXED ? group : 0] = sum;  // race
}

// run: x=random:65 out=empty:64 threads=64 group_size=1
kernel void stencil_in_place_across_groups(Out x, Out out, GLOBAL) {
    (FIXED ? out : x)[i] = x[i] + x[i + 1];  // race
}

// run: x=zeros:64 out=empty:64 threads=64 group_size=64
kernel void barrier_has_the_wrong_flag(Out x, Out out, GLOBAL) {
    x[i] = i + 1;  // race
    threadgroup_barrier(FIXED ? mem_flags::mem_device : mem_flags::mem_threadgroup);
    out[i] = x[63 - i];  // race
}

// run: out=empty:64 threads=64 group_size=64
kernel void simd_barrier_for_a_whole_group(Out out, GLOBAL) {
    threadgroup float tile[64];
    tile[i] = 0;
    BARRIER;
    tile[i] = i + 1;  // race
    simdgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = tile[i ^ (FIXED ? 31 : 32)];  // race
}

// run: values=random:64 threads=64 group_size=64
kernel void bins_are_cleared_while_counted(device const uchar* values, GLOBAL) {
    threadgroup uint bins[64];
    bins[i] = 7;
    BARRIER;
    bins[i] = 0;  // race
    if (FIXED) BARRIER;
    atomic_fetch_add_explicit((threadgroup atomic_uint*)&bins[values[i] % 64], 1, memory_order_relaxed);  // race
}

// run: data=zeros:1 flag=zeros:1 out=empty:1 threads=2 group_size=1
kernel void flag_with_no_fence(Out data, device atomic_uint* flag, Out out, GROUP) {
    if (group == 0) {
        *data = 5;  // race
        if (FIXED) atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
        atomic_store_explicit(flag, 1, memory_order_relaxed);
    } else {
        while (!atomic_load_explicit(flag, memory_order_relaxed)) {}
        atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
        *out = *data;  // race
    }
}

// run: partial=zeros:5x64 done=zeros:1 out=empty:64 threads=320 group_size=64
kernel void last_group_fences_only_its_own(Out partial, device atomic_uint* done, Out out, GLOBAL, LOCAL) {
    constexpr thread_scope scope = FIXED ? thread_scope_device : thread_scope_threadgroup;
    threadgroup bool is_last;
    partial[i] = i + 1;  // race
    atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, scope);
    threadgroup_barrier(mem_flags::mem_device);
    if (t == 0) is_last = atomic_fetch_add_explicit(done, 1, memory_order_relaxed) == 4;
    threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);
    if (!is_last) return;
    atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, scope);
    float sum = 0;
    for (uint group = 0; group < 5; group++) sum += partial[64 * group + 63 - t];  // race
    out[t] = sum;
}

// run: lock=zeros:1 total=zeros:1 threads=4 group_size=1
kernel void lock_is_released_too_early(device atomic_uint* lock, Out total) {
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire)) {}
    if (!FIXED) atomic_store_explicit(lock, 0, memory_order_release);
    *total += 1;  // race
    if (FIXED) atomic_store_explicit(lock, 0, memory_order_release);
}

// run: codes=zeros:64 threads=64 group_size=1
kernel void neighbours_share_a_byte(device uchar* codes, GLOBAL) {
    codes[FIXED ? i : i / 2] |= 1 << i % 2 * 4;  // race
}

// run: image=random:2x40 out=zeros:2x40 threads=40,2 group_size=1,1
kernel void filter_reads_the_texture_it_writes(texture2d<float, access::read_write> image, texture2d<float, access::write> out,
                                               uint2 at [[thread_position_in_grid]]) {
    float4 mean = (image.read(at) + image.read(at + uint2(1, 0))) / 2;  // race
    if (FIXED) out.write(mean, at);
    else image.write(mean, at);  // race
}

// run: out=empty:64 threads=64 group_size=64
kernel void barrier_in_a_branch(Out out, GLOBAL) {
    if (FIXED || i < 32) BARRIER;  // barrier-divergence
    out[i] = 1;
}

// run: out=empty:64 threads=64 group_size=64
kernel void a_barrier_on_each_side(Out out, GLOBAL) {
    if (FIXED || i % 2) {
        BARRIER;  // barrier-divergence
        out[i] = 1;
    } else {
        BARRIER;
        out[i] = 2;
    }
}

// run: x=random:100 out=empty:64 n=100 threads=64 group_size=64
kernel void barrier_in_a_ragged_loop(In x, Out out, constant uint& n, GLOBAL) {
    float sum = 0;
    for (uint k = i; k < (FIXED ? 128 : n); k += 64) {
        sum += k < n ? x[k] : 0;
        BARRIER;  // barrier-divergence
    }
    out[i] = sum;
}

// run: out=empty:8 threads=8 group_size=8
kernel void continue_skips_a_barrier(Out out, GLOBAL) {
    for (uint k = 0; k < 4; k++) {
        if (!FIXED && i == k) continue;
        BARRIER;  // barrier-divergence
    }
}
