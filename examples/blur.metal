// A 5 x 5 box blur from nine filtered samples: one placed between two pixels averages both.
#include <metal_stdlib>
using namespace metal;

kernel void blur(texture2d<float> in, texture2d<float, access::write> out, uint2 at [[thread_position_in_grid]]) {
    constexpr sampler smooth(coord::pixel, filter::linear, address::clamp_to_edge);
    float4 sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += (x ? 2 : 1) * (y ? 2 : 1) * in.sample(smooth, float2(at) + 0.5 + 1.5 * float2(x, y));
    out.write(sum / 25, at);
}
