// One sweep of the nine-point stencil. A thread loads a short column before it writes any of it.
// Away from the top and bottom, each address is a constant distance from the thread's own.
// Limit: the memory's bandwidth, for one read and one write of each cell.
#ifndef THREADS
#define THREADS 512
#define ROWS 16
#define SIZE 8192
#endif

template <bool AT_EDGE>
__device__ void sweep_column(const float* __restrict__ in, float* __restrict__ out, int top, int west, int east,
                             float3 weights) {
    float middle[ROWS + 2], flanks[ROWS + 2];
#pragma unroll
    for (int r = 0; r < ROWS + 2; r++) {
        const int row = SIZE * (AT_EDGE ? min(max(r - 1, -top), SIZE - 1 - top) : r - 1);
        middle[r] = in[row];
        flanks[r] = (in + west)[row] + (in + east)[row];
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const float sides = middle[r] + middle[r + 2] + flanks[r + 1], corners = flanks[r] + flanks[r + 2];
        if (!AT_EDGE || top + r < SIZE) out[r * SIZE] = weights.x * middle[r + 1] + weights.y * sides + weights.z * corners;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) sweep(const float* __restrict__ in, float* __restrict__ out,
                                                            float centre, float side, float corner) {
    const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS, west = -(x > 0), east = x < SIZE - 1;
    const long long cell = (long long)top * SIZE + x;
    if (x >= SIZE) return;
    if (top && top + ROWS < SIZE) sweep_column<false>(in + cell, out + cell, top, west, east, {centre, side, corner});
    else sweep_column<true>(in + cell, out + cell, top, west, east, {centre, side, corner});
}
