"""A source and its header, with a place in the kernel for each test's own code."""

from tests.lsp.editor import CURSOR

HEADER = """#pragma once
#define SCALE(v, by) ((v) * (by))
#define UNROLLED _Pragma("unroll") for
#define LOOP(x) for (x)
#if 0
embed-common.h
#endif
struct Base { int id; };
// One body of the simulation.
struct Particle : Base {
    float3 position;
    half mass;  // in grams
    uint flags : 3;
    float weigh(float gravity) const device { return mass * gravity; }
};
typedef struct { half d; uchar position[4]; } block;
namespace util { METAL_FUNC float twice(float v) { return 2 * v; } }
float blend(float a) { return a; }
float blend(float a, float b, float t = 0.5) { return a + (b - a) * t; }
template <typename, int> struct Tag;
enum class Mode { quick, exact };
"""
SOURCE = """#include <metal_stdlib>
using namespace metal;
#include "types.h"
constant bool biased [[function_constant(0)]];
template <typename T> float first(T value) { /*template*/ return 0; }
/* é😀 */ kernel void step_all(device Particle* all [[buffer(0)]], constant block& q [[buffer(1)]],
        texture2d<float> photo, texture3d<half, access::write> volume, uint2 at [[thread_position_in_grid]]) {
    threadgroup float4 tile[8];
    float3 v = first(float2(1.0h));
    /*kernel*/
}
kernel void after(device float* out) { out[0] = 1; }
"""


def in_kernel(code: str) -> str:
    return SOURCE.replace("/*kernel*/", code)


def in_template(code: str) -> str:
    return SOURCE.replace("/*template*/", code)


def pointing(text: str, marked: str) -> str:
    """The text with the cursor where `marked`, a part of it, has one."""
    assert marked.replace(CURSOR, "") in text
    return text.replace(marked.replace(CURSOR, ""), marked, 1)
