// Direct Coulomb summation. A lane has a few points of one row, which share an atom's distance from that row.
// A block's warps have the same points and divide the atoms, so that a small lattice fills the card too.
// Limit: the special function units, with 16 roots a cycle on each multiprocessor.
#ifndef THREADS
#define THREADS 512
#define POINTS 8
#endif

constexpr int WARPS = THREADS / 32;

__device__ float inverse_root(float x) {  // rsqrtf() would add instructions for denormals
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

extern "C" __global__ void __launch_bounds__(THREADS)
potential(const float4* __restrict__ atoms, const float* __restrict__ axis, float* __restrict__ out, long long count,
          long long size) {
    __shared__ float4 tiles[WARPS][32];
    __shared__ float shares[POINTS][WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, side = size, in_row = (side + POINTS - 1) / POINTS;
    const int group = blockIdx.x * 32 + lane, row = group / in_row, first = group % in_row * POINTS;
    const auto fetch = [&](int atom) { return atom < count ? atoms[atom] : float4{0, 0, 1, 0}; };
    const float y = axis[min(row, side - 1)];
    float x[POINTS], sums[POINTS] = {};
#pragma unroll
    for (int p = 0; p < POINTS; p++) x[p] = axis[min(first + p, side - 1)];

    float4 next = fetch(threadIdx.x);
    for (int done = 32 * warp; done < count; done += THREADS) {
        __syncwarp();
        tiles[warp][lane] = next;
        __syncwarp();
        next = fetch(done + THREADS + lane);
#pragma unroll 8
        for (int j = 0; j < 32; j++) {
            const float4 atom = tiles[warp][j];
            const float across = (atom.y - y) * (atom.y - y) + atom.z * atom.z;
#pragma unroll
            for (int p = 0; p < POINTS; p++) sums[p] += atom.w * inverse_root((atom.x - x[p]) * (atom.x - x[p]) + across);
        }
    }
#pragma unroll
    for (int p = 0; p < POINTS; p++) shares[p][warp][lane] = sums[p];
    __syncthreads();
    for (int p = warp; p < POINTS && row < side && first + p < side; p += WARPS) {
        float total = 0;
        for (const auto& share : shares[p]) total += share[lane];
        out[row * size + first + p] = total;
    }
}
