#pragma once
inline float scaled(device const float* x, uint i) {
    return 2 * x[i];
}
