// Each block adds up a tile, with all of a thread's loads under way at once, and adds that to the total.
// The last block takes its elements one at a time.
// Limit: the memory's bandwidth, for one read of each element.
#ifndef THREADS
#define THREADS 256
#define VECTORS 16
#endif

constexpr int TILE = 4 * VECTORS * THREADS;

extern "C" __global__ void __launch_bounds__(THREADS) sum(const float* __restrict__ in, float* total, long long count) {
    __shared__ float of_warp[THREADS / 32];
    const long long first = (long long)blockIdx.x * TILE;
    float own = 0;
    if (first + TILE <= count) {
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            const float4 x = ((const float4*)(in + first))[v * THREADS + threadIdx.x];
            own += (x.x + x.y) + (x.z + x.w);
        }
    } else for (long long i = first + threadIdx.x; i < count; i += THREADS) own += in[i];
    for (int reach = 16; reach; reach /= 2) own += __shfl_xor_sync(~0u, own, reach);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x) return;
    for (int warp = 1; warp < THREADS / 32; warp++) own += of_warp[warp];
    atomicAdd(total, own);
}
