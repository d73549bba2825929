// Three kernels of examples/kernels.metal, line for line, in OpenCL C.
#define TILE 16

kernel void saxpy(global const float* x, global float* y, float a, uint n) {
    uint i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

kernel void matmul(global const float* a, global const float* b, global float* c, uint n) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    uint2 at = (uint2)(get_global_id(0), get_global_id(1)), own = (uint2)(get_local_id(0), get_local_id(1));
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        a_tile[own.y][own.x] = at.y < n && start + own.x < n ? a[at.y * n + start + own.x] : 0;
        b_tile[own.y][own.x] = at.x < n && start + own.y < n ? b[(start + own.y) * n + at.x] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++) sum += a_tile[own.y][k] * b_tile[k][own.x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (at.x < n && at.y < n) c[at.y * n + at.x] = sum;
}

kernel void tree_sum(global const float* x, global float* sums, uint n) {
    local float partial[256];
    uint i = get_global_id(0), own = get_local_id(0);
    partial[own] = i < n ? x[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        if (own < stride) partial[own] += partial[own + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0) sums[get_group_id(0)] = partial[0];
}
