// One iteration of SRAD in one pass, where Rodinia has two and stores five arrays between them.
// A thread holds a short column's coefficients, and takes those to its east from shared memory.
// Limit: the memory's bandwidth, for one read and one write of each cell.
#ifndef THREADS
#define THREADS 128
#define ROWS 8
#define SIZE 8192
#define AHEAD 1048576
#endif

constexpr int LAST = SIZE - 1;

// Of a cell, from the differences to its four neighbours.
__device__ float coefficient(float own, float n, float s, float w, float e, float speckle) {
    const float rise = 0.25f * (n + s + w + e), spread = 0.5f * (n * n + s * s + w * w + e * e) - rise * rise;
    const float level = (own + rise) * (own + rise);
    float inverse = speckle * speckle * level + spread;
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(inverse));
    return __saturatef(speckle * (1 + speckle) * level * inverse);
}

// `image` and `out` start at the band's top. Away from the edges, its rows lie at constant distances from there.
template <bool AT_EDGE>
__device__ void diffuse_band(const float* __restrict__ image, float* __restrict__ out, int top, float speckle,
                             float rate, float (&coefficients)[ROWS][THREADS + 1]) {
    const auto at = [&](int r, int x) { return (image + x)[SIZE * (AT_EDGE ? min(max(r, -top), LAST - top) : r)]; };
    const int left = blockIdx.x * THREADS, t = threadIdx.x;
    const int x = min(left + t, LAST), west = max(x - 1, 0), east = min(x + 1, LAST);

    float column[ROWS + 3], to_west[ROWS + 1], to_east[ROWS + 1], own[ROWS + 1];
#pragma unroll
    for (int r = 0; r < ROWS + 3; r++) column[r] = at(r - 1, x);
#pragma unroll
    for (int r = 0; r <= ROWS; r++) to_west[r] = at(r, west), to_east[r] = at(r, east);
    if (t < ROWS) {  // the column beyond the block
        const int far = min(left + THREADS, LAST);
        const float c = at(t, far), n = at(t - 1, far), s = at(t + 1, far), w = at(t, far - 1), e = at(t, min(far + 1, LAST));
        coefficients[t][THREADS] = coefficient(c, n - c, s - c, w - c, e - c, speckle);
    }
#pragma unroll
    for (int r = 0; r <= ROWS; r++) {
        const float c = column[r + 1];
        own[r] = coefficient(c, column[r] - c, column[r + 2] - c, to_west[r] -= c, to_east[r] -= c, speckle);
        if (r < ROWS) coefficients[r][t] = own[r];
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const float c = column[r + 1], inflow = own[r] * (column[r] - c + to_west[r]) + own[r + 1] * (column[r + 2] - c);
        const float next = c + rate * (inflow + coefficients[r][t + 1] * to_east[r]);
        if (left + t <= LAST && (!AT_EDGE || top + r <= LAST)) (out + x)[r * SIZE] = next;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
diffuse(const float* __restrict__ image, const float* __restrict__ speckle, float* __restrict__ out, float rate) {
    __shared__ float coefficients[ROWS][THREADS + 1];
    const int top = blockIdx.y * ROWS;
    const long long start = (long long)top * SIZE;
    // The registers hold too few loads to keep the memory busy, so a later block's cells are fetched into L2 as well.
    constexpr int SECTORS = THREADS / 8;  // of 32 bytes, in a block's row
    const int row = top + AHEAD / SIZE + threadIdx.x / SECTORS, x = blockIdx.x * THREADS + threadIdx.x % SECTORS * 8;
    if (row < SIZE && x < SIZE) asm("prefetch.global.L2 [%0];" ::"l"(image + (long long)row * SIZE + x));
    if (top && top + ROWS < LAST) diffuse_band<false>(image + start, out + start, top, *speckle, rate, coefficients);
    else diffuse_band<true>(image + start, out + start, top, *speckle, rate, coefficients);
}
