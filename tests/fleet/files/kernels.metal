#include <metal_stdlib>
#include "scale.h"
using namespace metal;

#ifndef WAY
#define WAY 0
#endif

// x[0] picks a fault: 1 a hang, 2 a crash, 3 a read past the end of x.
kernel void twice(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
    while (((volatile device const float*)x)[0] == 1) {}
    if (x[0] == 2) y[1l << 44] = 1;
    float value = scaled(x, x[0] == 3 ? i + 1 : i);
    y[i] = x[0] == 3 && i == 31 ? min(abs(value), 0.0f) : value + (WAY == 1);
}
