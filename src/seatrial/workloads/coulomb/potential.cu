// Direct Coulomb summation. A thread has a few points of one row, which share an atom's distance from that row.
// An evaluation is then a subtraction, two multiply-adds and one reciprocal square root.
// Limit: the special function units, with 16 roots a cycle on each multiprocessor.
#ifndef THREADS
#define THREADS 128
#define POINTS 8
#endif

__device__ float inverse_root(float x) {  // rsqrtf() would add instructions for denormals
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

extern "C" __global__ void __launch_bounds__(THREADS)
potential(const float4* __restrict__ atoms, const float* __restrict__ axis, float* __restrict__ out, long long count,
          long long size) {
    __shared__ float4 tile[THREADS];
    const int side = size, in_row = (side + POINTS - 1) / POINTS, thread = blockIdx.x * THREADS + threadIdx.x;
    const int row = thread / in_row, first = thread % in_row * POINTS;
    const auto fetch = [&](int atom) { return atom < count ? atoms[atom] : float4{0, 0, 1, 0}; };
    const float y = axis[min(row, side - 1)];
    float x[POINTS], sums[POINTS] = {};
#pragma unroll
    for (int p = 0; p < POINTS; p++) x[p] = axis[min(first + p, side - 1)];

    float4 next = fetch(threadIdx.x);
    for (int done = 0; done < count; done += THREADS) {
        __syncthreads();
        tile[threadIdx.x] = next;
        __syncthreads();
        next = fetch(done + THREADS + threadIdx.x);
#pragma unroll 8
        for (int j = 0; j < THREADS; j++) {
            const float4 atom = tile[j];
            const float across = (atom.y - y) * (atom.y - y) + atom.z * atom.z;
#pragma unroll
            for (int p = 0; p < POINTS; p++) sums[p] += atom.w * inverse_root((atom.x - x[p]) * (atom.x - x[p]) + across);
        }
    }
#pragma unroll
    for (int p = 0; p < POINTS; p++)
        if (row < side && first + p < side) out[row * size + first + p] = sums[p];
}
