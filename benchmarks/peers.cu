// examples/kernels.metal, line for line, in CUDA C.
#define TILE 16
typedef unsigned int uint;

extern "C" __global__ void saxpy(const float* x, float* y, float a, uint n) {
    uint i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void matmul(const float* a, const float* b, float* c, uint n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    uint2 local = {threadIdx.x, threadIdx.y};
    uint2 at = {blockIdx.x * blockDim.x + local.x, blockIdx.y * blockDim.y + local.y};
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        a_tile[local.y][local.x] = at.y < n && start + local.x < n ? a[at.y * n + start + local.x] : 0;
        b_tile[local.y][local.x] = at.x < n && start + local.y < n ? b[(start + local.y) * n + at.x] : 0;
        __syncthreads();
        for (uint k = 0; k < TILE; k++) sum += a_tile[local.y][k] * b_tile[k][local.x];
        __syncthreads();
    }
    if (at.x < n && at.y < n) c[at.y * n + at.x] = sum;
}

extern "C" __global__ void tree_sum(const float* x, float* sums, uint n) {
    __shared__ float partial[256];
    uint local = threadIdx.x, i = blockIdx.x * blockDim.x + local;
    partial[local] = i < n ? x[i] : 0;
    __syncthreads();
    for (uint stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (local < stride) partial[local] += partial[local + stride];
        __syncthreads();
    }
    if (local == 0) sums[blockIdx.x] = partial[0];
}

__device__ float warp_sum(float value) {
    for (int span = 1; span < 32; span *= 2) value += __shfl_xor_sync(~0u, value, span);
    return value;
}

extern "C" __global__ void simd_sums(const float* x, float* sums, uint n) {
    __shared__ float partial[32];
    uint i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, simd = threadIdx.x / 32;
    float sum = warp_sum(i < n ? x[i] : 0.0f);
    if (lane == 0) partial[simd] = sum;
    __syncthreads();
    if (simd == 0) {
        sum = warp_sum(lane < (blockDim.x + 31) / 32 ? partial[lane] : 0.0f);
        if (lane == 0) sums[blockIdx.x] = sum;
    }
}

extern "C" __global__ void histogram(const unsigned char* data, uint* bins, uint n) {
    __shared__ uint counts[256];
    uint local = threadIdx.x, total = gridDim.x * blockDim.x;
    counts[local] = 0;
    __syncthreads();
    for (uint at = blockIdx.x * blockDim.x + local; at < n; at += total) atomicAdd(&counts[data[at]], 1);
    __syncthreads();
    atomicAdd(&bins[local], counts[local]);
}

extern "C" __global__ void stencil(const float* cells, float* next, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    next[y * n + x] = 0.2f * (cells[y * n + x] + cells[y * n + max(x - 1, 0)] + cells[y * n + min(x + 1, n - 1)] +
                              cells[max(y - 1, 0) * n + x] + cells[min(y + 1, n - 1) * n + x]);
}
