// A block holds a tile of the grid in registers, 32 by 32 cells to a warp, and adds the samples that meet it in
// order of kernel. Its warps keep in step, so that samples with the same kernel find it in the L1 cache.
// The limit is the L2 cache's bandwidth: each grid point needs 8 bytes of kernel, less what L1 saves.

#ifndef SUPPORT
#define SUPPORT 129
#endif
#ifndef KERNELS
#define KERNELS 1088
#endif
#ifndef TILE
#define TILE 128
#endif

constexpr int WARP = 32, ROWS = 32, ACROSS = TILE / WARP, WARPS = ACROSS * TILE / ROWS;
constexpr int BATCH = 16;  // rows whose loads are in flight together
constexpr int LEAD = 8;    // entries by which a warp may be ahead of the slowest
constexpr unsigned EVERY_LANE = 0xffffffff;

// Zero unless `wanted`. From a plain conditional, the compiler would work out each address anew.
__device__ inline float2 load_if(unsigned wanted, const float2* address) {
    float2 value = {};
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.v2.f32 {%0, %1}, [%3]; }"
        : "+f"(value.x), "+f"(value.y) : "r"(wanted), "l"(address));
    return value;
}

__device__ inline void add_atomically(float2* sum, float2 term) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1202
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(sum), "f"(term.x), "f"(term.y) : "memory");
#else
    atomicAdd(&sum->x, term.x);
    atomicAdd(&sum->y, term.y);
#endif
}

__device__ inline void pause() {
#if __CUDA_ARCH__ >= 700
    __nanosleep(40);
#endif
}

// Tells the other warps that this one has reached `entry`, and waits if it is too far ahead. Each lane watches one warp.
// What it knew from the last call is usually enough, and then nothing waits for the answer.
__device__ inline void keep_pace(int* reached, int entry, int& known) {
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const auto is_ahead = [&] { return __any_sync(EVERY_LANE, lane < WARPS && lane != warp && known < entry - LEAD); };
    const auto ask = [&] {
        if (lane < WARPS) known = atomicMax(reached + lane, lane == warp ? entry : 0);
    };
    const bool may_be_ahead = is_ahead();
    ask();
    if (may_be_ahead)
        while (is_ahead()) pause(), ask();
}

// Adds one sample to a lane's cells, the first of which lies at `row` and `column` of the sample's window.
__device__ inline void add_sample(float2 (&cells)[ROWS], float2 value, const float2* kernel, int row, int column) {
    const float2* weights = kernel + (row * SUPPORT + column);
#pragma unroll
    for (int start = 0; start < ROWS; start += BATCH) {
        const int from = max(-row - start, 0), to = min(SUPPORT - row - start, BATCH);
        if (from >= to || unsigned(column) >= SUPPORT) continue;
        const unsigned inside = (1u << to) - (1u << from);
        float2 batch[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; ++k) batch[k] = load_if(inside & 1 << k, weights + (start + k) * SUPPORT);
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
            float2& cell = cells[start + k];
            cell.x = fmaf(-value.y, batch[k].y, fmaf(value.x, batch[k].x, cell.x));
            cell.y = fmaf(value.y, batch[k].x, fmaf(value.x, batch[k].y, cell.y));
        }
    }
}

extern "C" __global__ void __launch_bounds__(WARPS * WARP, 1)
convolve(const int4* entries, const int* bounds, const float2* kernels, int corner, int side, const float2* values,
         float2* grid) {
    bounds += (blockIdx.y * gridDim.x + blockIdx.x) * KERNELS;
    const long long count = bounds[KERNELS] - bounds[0];
    const int first = bounds[0] + count * blockIdx.z / gridDim.z;
    const int last = bounds[0] + count * (blockIdx.z + 1) / gridDim.z;
    if (first == last) return;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int left = corner + blockIdx.x * TILE + warp % ACROSS * WARP;
    const int top = corner + blockIdx.y * TILE + warp / ACROSS * ROWS;

    __shared__ int reached[WARPS];  // affects only the pace, never the result
    if (threadIdx.x < WARPS) reached[threadIdx.x] = first;
    __syncthreads();
    int known = first;
    float2 cells[ROWS] = {};
    for (int base = first; base < last; base += WARP) {
        const int4 mine = entries[min(base + lane, last - 1)];
        const int row = top - mine.y, column = left - mine.x;
        const bool meets = base + lane < last && row > -ROWS && row < SUPPORT && column > -WARP && column < SUPPORT;
        for (unsigned hits = __ballot_sync(EVERY_LANE, meets); hits; hits &= hits - 1) {
            const int hit = __ffs(hits) - 1;
            keep_pace(reached, base + hit, known);
            const auto its = [=](int value) { return __shfl_sync(EVERY_LANE, value, hit); };
            const float2* kernel = kernels + its(mine.z) * SUPPORT * SUPPORT;
            add_sample(cells, __ldg(values + its(mine.w)), kernel, its(row), its(column) + lane);
        }
    }
    if (lane == 0) atomicMax(reached + warp, last);
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
        if (left + lane < side && top + row < side)
            add_atomically(grid + size_t(top + row) * side + left + lane, cells[row]);
}
