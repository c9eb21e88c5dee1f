// A round of k-means in one pass. A thread labels a point and leaves it in shared memory; then each warp adds up a few
// features of the whole strip by cluster, so that a thread needs 25 accumulators and not 175.
// Limit: the memory's bandwidth, for one read of each point.
#ifndef THREADS
#define THREADS 256
#define FEATURES 34
#define CLUSTERS 5
#define BLOCKS 3
#endif

constexpr int COLUMNS = FEATURES + 1;  // the last is the count
constexpr int WARPS = THREADS / 32, SHARE = (COLUMNS + WARPS - 1) / WARPS;
static_assert(CLUSTERS * COLUMNS <= THREADS, "one block must cover the centres");

extern "C" __global__ void seed(const float* strips, double* centres, double* sums) {
    const int t = threadIdx.x, k = t / COLUMNS, f = t % COLUMNS;
    if (k < CLUSTERS) centres[t] = f < FEATURES ? strips[f * THREADS + k] : 0, sums[t] = 0;
}

extern "C" __global__ void move(double* centres, double* sums) {
    const int t = threadIdx.x, k = t / COLUMNS, f = t % COLUMNS;
    if (k < CLUSTERS) centres[t] = f < FEATURES ? sums[t] / sums[k * COLUMNS + FEATURES] : sums[t];
    __syncthreads();
    if (k < CLUSTERS) sums[t] = 0;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
assign(const float* __restrict__ strips, const double* __restrict__ centres, unsigned char* __restrict__ labels,
       double* sums, long long points) {
    __shared__ __align__(16) float centre[CLUSTERS][(COLUMNS + 3) / 4 * 4], strip[COLUMNS][THREADS];
    __shared__ __align__(16) int label[THREADS];
    const int t = threadIdx.x, lane = t % 32, warp = t / 32;
    if (t < CLUSTERS * FEATURES) centre[t / FEATURES][t % FEATURES] = centres[t / FEATURES * COLUMNS + t % FEATURES];
    strip[FEATURES][t] = 1;
    __syncthreads();
    if (t < CLUSTERS) {  // the nearest centre c of a point x is the one with the least |c|^2 / 2 - c.x
        float square = 0;
        for (int f = 0; f < FEATURES; f++) square += centre[t][f] * centre[t][f];
        centre[t][FEATURES] = square / 2;
    }

    float own[SHARE][CLUSTERS] = {};
    for (long long first = (long long)blockIdx.x * THREADS; first < points; first += (long long)gridDim.x * THREADS) {
        float x[FEATURES];
#pragma unroll
        for (int f = 0; f < FEATURES; f++) x[f] = strips[first * FEATURES + f * THREADS + t];
        __syncthreads();
        float least = 0;
        int nearest = 0;
#pragma unroll
        for (int k = 0; k < CLUSTERS; k++) {
            float score = centre[k][FEATURES];
#pragma unroll
            for (int f = 0; f < FEATURES; f++) score -= centre[k][f] * x[f];
            if (k == 0 || score < least) least = score, nearest = k;
        }
#pragma unroll
        for (int f = 0; f < FEATURES; f++) strip[f][t] = x[f];
        label[t] = first + t < points ? nearest : -1;
        if (first + t < points) labels[first + t] = nearest;
        __syncthreads();

#pragma unroll
        for (int p = 4 * lane; p < THREADS; p += 128) {
            const int4 of = *(const int4*)(label + p);
#pragma unroll
            for (int s = 0; s < SHARE; s++) {
                if (warp + s * WARPS >= COLUMNS) continue;
                const float4 v = *(const float4*)(strip[warp + s * WARPS] + p);
#pragma unroll
                for (int k = 0; k < CLUSTERS; k++)
                    own[s][k] = own[s][k] + v.x * (of.x == k) + v.y * (of.y == k) + v.z * (of.z == k) + v.w * (of.w == k);
            }
        }
    }
#pragma unroll
    for (int s = 0; s < SHARE; s++)
#pragma unroll
        for (int k = 0; k < CLUSTERS; k++) {
            float total = own[s][k];
            for (int reach = 16; reach; reach /= 2) total += __shfl_xor_sync(~0u, total, reach);
            if (lane == 0 && warp + s * WARPS < COLUMNS) atomicAdd(sums + k * COLUMNS + warp + s * WARPS, (double)total);
        }
}
