// The sum over samples for a few voxels in each thread. Samples pass through shared memory, and are weighted on the way.
// An evaluation is eight multiplications or multiply-adds, a sine and a cosine.
// Limit: the special function units, with 8 sines and 8 cosines a cycle on each multiprocessor.
#ifndef THREADS
#define THREADS 128
#define VOXELS 4
#endif

constexpr float TURN = 6.283185307179586f;

extern "C" __global__ void __launch_bounds__(THREADS)
fhd(const float* __restrict__ k, const float2* __restrict__ phi, const float2* __restrict__ d,
    const float* __restrict__ voxels, float2* __restrict__ image, long long samples, long long count) {
    __shared__ float4 waves[THREADS];
    __shared__ float2 weights[THREADS];
    const long long first = (long long)blockIdx.x * VOXELS * THREADS + threadIdx.x;
    float3 at[VOXELS];
    float2 sums[VOXELS] = {};
#pragma unroll
    for (int v = 0; v < VOXELS; v++) {
        const long long n = min(first + v * THREADS, count - 1);
        at[v] = {TURN * voxels[n], TURN * voxels[count + n], TURN * voxels[2 * count + n]};
    }
    for (int done = 0; done < samples; done += THREADS) {
        const int m = min(done + threadIdx.x, (unsigned)samples - 1);
        const float4 wave = {k[m], k[samples + m], k[2 * samples + m], 0};
        const float2 p = phi[m], datum = done + threadIdx.x < samples ? d[m] : float2{0, 0};
        __syncthreads();
        waves[threadIdx.x] = wave;
        weights[threadIdx.x] = {p.x * datum.x + p.y * datum.y, p.x * datum.y - p.y * datum.x};
        __syncthreads();
#pragma unroll 8
        for (int j = 0; j < THREADS; j++) {
            const float4 along = waves[j];
            const float2 w = weights[j];
#pragma unroll
            for (int v = 0; v < VOXELS; v++) {
                float sine, cosine;
                __sincosf(along.x * at[v].x + along.y * at[v].y + along.z * at[v].z, &sine, &cosine);
                sums[v] = {sums[v].x + w.x * cosine - w.y * sine, sums[v].y + w.y * cosine + w.x * sine};
            }
        }
    }
#pragma unroll
    for (int v = 0; v < VOXELS; v++)
        if (first + v * THREADS < count) image[first + v * THREADS] = sums[v];
}
