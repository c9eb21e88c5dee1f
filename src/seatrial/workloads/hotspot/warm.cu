// One time step of the heat equation. A thread works out a short column before it writes any of it.
// Differences are taken first, since the temperatures are large and nearly equal.
// Limit: the memory's bandwidth, for two reads and one write of each cell.
#ifndef THREADS
#define THREADS 256
#define ROWS 8
#endif

extern "C" __global__ void __launch_bounds__(THREADS)
warm(const float* __restrict__ heat, const float* __restrict__ power, float* __restrict__ out, long long size,
     float warming, float sideways, float upwards, float ambient) {
    const int last = size - 1, x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
    if (x > last) return;
    float column[ROWS + 2], next[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS + 2; r++) column[r] = heat[min(max(top + r - 1, 0), last) * size + x];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const long long cell = min(top + r, last) * size + x;
        const float own = column[r + 1], west = heat[cell - (x > 0)], east = heat[cell + (x < last)];
        const float around = (column[r] - own) + (column[r + 2] - own) + (west - own) + (east - own);
        next[r] = own + warming * (power[cell] + sideways * around + upwards * (ambient - own));
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (top + r <= last) out[(top + r) * size + x] = next[r];
}
