#include <metal_stdlib>
using namespace metal;

// One pass over a buffer: each word is read once and written once.
kernel void increment(device uint4* words [[buffer(0)]], uint i [[thread_position_in_grid]]) {
  words[i] += 1u;
}
