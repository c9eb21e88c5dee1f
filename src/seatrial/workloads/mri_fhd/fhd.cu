// The sum over samples for a few voxels in each lane. Samples pass through shared memory, and are weighted on the way.
// A block's warps have the same voxels and divide the samples, so that a small image fills the card too.
// Limit: the special function units, with 8 sines and 8 cosines a cycle on each multiprocessor.
#ifndef THREADS
#define THREADS 512
#define VOXELS 8
#endif

constexpr int WARPS = THREADS / 32;
constexpr float TURN = 6.283185307179586f;

extern "C" __global__ void __launch_bounds__(THREADS)
fhd(const float* __restrict__ k, const float2* __restrict__ phi, const float2* __restrict__ d,
    const float* __restrict__ voxels, float2* __restrict__ image, long long samples, long long count) {
    __shared__ float4 waves[WARPS][32];
    __shared__ float2 weights[WARPS][32], shares[VOXELS][WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const long long first = (long long)blockIdx.x * VOXELS * 32 + lane;
    float3 at[VOXELS];
    float2 sums[VOXELS] = {};
#pragma unroll
    for (int v = 0; v < VOXELS; v++) {
        const long long n = min(first + 32 * v, count - 1);
        at[v] = {TURN * voxels[n], TURN * voxels[count + n], TURN * voxels[2 * count + n]};
    }
    for (int done = 32 * warp; done < samples; done += THREADS) {
        const int m = min(done + lane, (int)samples - 1);
        const float4 wave = {k[m], k[samples + m], k[2 * samples + m], 0};
        const float2 p = phi[m], datum = done + lane < samples ? d[m] : float2{0, 0};
        __syncwarp();
        waves[warp][lane] = wave;
        weights[warp][lane] = {p.x * datum.x + p.y * datum.y, p.x * datum.y - p.y * datum.x};
        __syncwarp();
#pragma unroll 8
        for (int j = 0; j < 32; j++) {
            const float4 along = waves[warp][j];
            const float2 w = weights[warp][j];
#pragma unroll
            for (int v = 0; v < VOXELS; v++) {
                float sine, cosine;
                __sincosf(along.x * at[v].x + along.y * at[v].y + along.z * at[v].z, &sine, &cosine);
                sums[v] = {sums[v].x + w.x * cosine - w.y * sine, sums[v].y + w.y * cosine + w.x * sine};
            }
        }
    }
#pragma unroll
    for (int v = 0; v < VOXELS; v++) shares[v][warp][lane] = sums[v];
    __syncthreads();
    for (int v = warp; v < VOXELS && first + 32 * v < count; v += WARPS) {
        float2 total = {0, 0};
        for (const auto& share : shares[v]) total = {total.x + share[lane].x, total.y + share[lane].y};
        image[first + 32 * v] = total;
    }
}
