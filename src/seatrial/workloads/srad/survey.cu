// The speckle of the image's corner, its variance over its squared mean, found by one block.
// Sums are of differences from one cell, so that fp32 keeps the variance of a smooth image.
// Limit: the latency of one launch and one load.
#ifndef THREADS
#define THREADS 1024
#define CORNER 128
#endif

__device__ float2 warp_sum(float2 value) {
    for (int reach = 16; reach; reach /= 2)
        value = {value.x + __shfl_xor_sync(~0u, value.x, reach), value.y + __shfl_xor_sync(~0u, value.y, reach)};
    return value;
}

extern "C" __global__ void __launch_bounds__(THREADS) survey(const float* __restrict__ image, float* speckle,
                                                             long long size) {
    __shared__ float2 of_warp[THREADS / 32];
    const int side = min(size, (long long)CORNER), x = threadIdx.x % CORNER;
    const float origin = image[0];
    float2 sums = {0, 0};
#pragma unroll
    for (int top = 0; top < CORNER; top += THREADS / CORNER) {
        const int y = top + threadIdx.x / CORNER;
        const float value = x < side && y < side ? image[y * size + x] - origin : 0;
        sums = {sums.x + value, sums.y + value * value};
    }
    sums = warp_sum(sums);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sums;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    sums = warp_sum(threadIdx.x < THREADS / 32 ? of_warp[threadIdx.x] : float2{0, 0});
    const float shift = sums.x / (side * side), mean = origin + shift;
    if (threadIdx.x == 0) *speckle = (sums.y / (side * side) - shift * shift) / (mean * mean);
}
