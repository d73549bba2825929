// A comment that starts with @ names its line for the tests.
#include <metal_stdlib>
#include "helpers.h"
using namespace metal;

#define WIDTH (2 * HALF_WIDTH)
#define HALF_WIDTH 8
constant float SCALE = 2.5f;
constant short TABLE[3] = {-1, 2, 3};
constant bool use_bias [[function_constant(0)]];
constant float never_given [[function_constant(1)]];
constant int offset = use_bias ? 3 : 4;
enum class Mode { plain, fancy };

struct Settings {
    int count;
    float2 range;
    int sum() const constant {
        return count + int(range.y);  // @method
    }
};

struct Flags { int low : 3; uint high : 10; };

template <int ROWS> struct Tile {
    static constexpr constant int AREA = ROWS * ROWS;
    float cells[2];
    float total() const {
        return cells[0] + cells[1] + AREA;  // @total
    }
};

float unused(float v) {
    return v + 1;  // @unused
}

float2 halves(float v) {
    if (v < 0) return float2(0);
    float late = v / 2;
    return float2(late, -late);
}  // @halves-end

kernel void kinds(device float* x, constant Settings& settings, device const char* bytes,
                  uint gid [[thread_position_in_grid]]) {
    float later;
    half h = 0.1h + half(gid);  // @first
    bfloat b = bfloat(1.5f * gid);
    bool odd = gid & 1;
    uchar small = 200 + gid;
    long big = -(1l << 40);
    float4 v = float4(1, 2, 3, gid), part;
    part.y = 7;
    float2x2 m = float2x2(float2(1, 2), float2(3, 4));
    int grid[2][3] = {{1, 2, 3}, {4, 5, int(gid)}};
    Flags flags = {-2, 700};
    Mode mode = Mode::fancy;
    Tile<4> tile = {{0.5f, 1.5f}};
    device float* cursor = x + gid;
    device float& own = *cursor;
    auto shifted = [&](int by) {
        return small + by;  // @lambda
    };
    // @blank
    later = h + float(b) + odd + big + v.w + part.y + m[1][0] + grid[1][2] + flags.low + int(mode);  // @all
    own = later + tile.total() + settings.sum() + SCALE * TABLE[gid % 3] + offset + shifted(1) + bytes[0];
    if (!use_bias) own = 0;
    if (!use_bias)
        own += 1;  // @dead
}

kernel void flow(device int* out, uint gid [[thread_position_in_grid]]) {
    int value = gid, count = 0;  // @start
    for (int i = 0; i < 4; i++) {  // @loop
        if (i == 1)
            continue;  // @continue
        int value = 10 * i;  // @shadow
        util::bump(count, value);  // @call
    }
    if (gid % 2) {
        int side = 1;
        value += side;  // @odd
    } else {
        int side = 2;
        value -= side;  // @even
    }
    float f = util::scaled<float, 2>(value) +  // @templates
              util::scaled<int, 3>(count);
    float2 pair = halves(value);
    out[gid] = f + pair.x + util::BIAS;  // @store
}

kernel void reduce(device const float* x, device float* sums, threadgroup float* partial [[threadgroup(0)]],
                   uint2 gid [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]],
                   uint2 group [[threadgroup_position_in_grid]]) {
    threadgroup float tile[64];
    if (t >= 60) return;
    tile[t] = x[gid.y * 16 + gid.x];  // @fill
    threadgroup_barrier(mem_flags::mem_threadgroup);  // @barrier
    float sum = simd_sum(tile[59 - t]);  // @sum
    if (t % 32 == 0) partial[t / 32] = sum;  // @partial
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t == 0) sums[group.y * 2 + group.x] = partial[0] + partial[1];  // @total-sum
}

kernel void scale(device float* x, constant uint& rounds, uint gid [[thread_position_in_grid]]) {
    float v = x[gid];  // @read
    for (uint round = 0; round != rounds; round += 2) v += 1;  // @rounds
    x[gid] = 2 * v;  // @write
}
