// What cuBLAS and cuSOLVER leave to do: HPL's generator, copies of rows and panels, and inverses of small triangles.
// The matrix is stored by rows, so every kernel reads and writes whole cache lines.
// Memory bandwidth limits the copies, integer multiplication the generator, and latency the inverses.

#ifndef REAL
#define REAL double
#endif
#ifndef LEAF
#define LEAF 256
#endif

using Index = long long;
using State = unsigned long long;
constexpr int THREADS = 256, WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

__device__ double element(State scale, State offset, State top) {
    return 0.5 - double(scale * top + offset) * 0x1p-64;
}

// A block for each row. Columns from `filled` on are padding.
extern "C" __global__ void generate(
    REAL* a, Index width, Index filled, const State* scale, const State* offset, const State* top) {
    const Index i = blockIdx.x;
    const State row_scale = scale[i], row_offset = offset[i];
    for (Index j = threadIdx.x; j < width; j += THREADS)
        a[i * width + j] = j < filled ? REAL(element(row_scale, row_offset, top[j])) : REAL(0);
}

// A warp for each ROWS rows, which share the loads of `top` and `x`. Row 0 of `sums` gets A x, row 1 the sums of |A|.
extern "C" __global__ void apply(
    double* sums, Index height, Index width, const State* scale, const State* offset, const State* top,
    const double* x) {
    constexpr int ROWS = 4;
    const int lane = threadIdx.x % WARP;
    const Index first = (Index(blockIdx.x) * THREADS + threadIdx.x) / WARP * ROWS;
    State scales[ROWS], offsets[ROWS];
    double product[ROWS] = {}, magnitude[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const Index i = min(first + r, height - 1);
        scales[r] = scale[i], offsets[r] = offset[i];
    }
    for (Index j = lane; j < width; j += WARP) {
        const State column = top[j];
        const double factor = x[j];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const double value = element(scales[r], offsets[r], column);
            product[r] += value * factor;
            magnitude[r] += fabs(value);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        for (int distance = WARP / 2; distance; distance /= 2) {
            product[r] += __shfl_xor_sync(ALL_LANES, product[r], distance);
            magnitude[r] += __shfl_xor_sync(ALL_LANES, magnitude[r], distance);
        }
        if (lane == 0 && first + r < height) sums[first + r] = product[r], sums[height + first + r] = magnitude[r];
    }
}

// A block for each row and each THREADS * 8 columns. `rows` holds all the target's rows, then all the source's.
extern "C" __global__ void copy_rows(
    REAL* target, Index target_stride, const REAL* source, Index source_stride, const Index* rows, Index width) {
    constexpr int EACH = 8;
    REAL* to = target + rows[blockIdx.x] * target_stride;
    const REAL* from = source + rows[gridDim.x + blockIdx.x] * source_stride;
    const Index first = Index(blockIdx.y) * THREADS * EACH + threadIdx.x;
    REAL values[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if (first + k * THREADS < width) values[k] = from[first + k * THREADS];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if (first + k * THREADS < width) to[first + k * THREADS] = values[k];
}

struct Half {
    unsigned short bits;
    __device__ Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
};

// A block for each tile of a target stored by rows. A source stored by columns is turned round in shared memory.
template <typename Target>
__device__ void copy_tile(
    Target* target, Index stride, const REAL* source, Index down, Index across, Index height, Index width) {
    constexpr int TILE = 64, STEP = THREADS / TILE;
    __shared__ REAL tile[TILE][TILE + 1];
    const Index tiles_across = (width + TILE - 1) / TILE;
    const Index top = blockIdx.x / tiles_across * TILE, left = blockIdx.x % tiles_across * TILE;
    const int fast = threadIdx.x % TILE;
#pragma unroll
    for (int k = 0; k < TILE; k += STEP) {
        const int slow = k + threadIdx.x / TILE, i = across == 1 ? slow : fast, j = across == 1 ? fast : slow;
        if (top + i < height && left + j < width) tile[i][j] = source[(top + i) * down + (left + j) * across];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; k += STEP) {
        const int i = k + threadIdx.x / TILE;
        if (top + i < height && left + fast < width) target[(top + i) * stride + left + fast] = Target(tile[i][fast]);
    }
}

extern "C" __global__ void copy(
    REAL* target, Index stride, const REAL* source, Index down, Index across, Index height, Index width) {
    copy_tile(target, stride, source, down, across, height, width);
}

extern "C" __global__ void copy_to_half(
    Half* target, Index stride, const REAL* source, Index down, Index across, Index height, Index width) {
    copy_tile(target, stride, source, down, across, height, width);
}

constexpr int EACH = LEAF / WARP;

// Forward substitution in a warp's registers, with a triangle of order `size`. The rows of x before `first` are zero.
__device__ inline void substitute(
    REAL (&x)[EACH], const REAL* lower, Index down, Index across, int size, int first, bool unit) {
    const int lane = threadIdx.x % WARP;
    REAL reciprocal[EACH];
#pragma unroll
    for (int e = 0; e < EACH; e++) {
        const int i = e * WARP + lane;
        reciprocal[e] = unit || i >= size ? REAL(1) : 1 / lower[i * (down + across)];
    }
#pragma unroll
    for (int group = 0; group < EACH; group++) {
        if ((group + 1) * WARP <= first || group * WARP >= size) continue;
#pragma unroll 4
        for (int holder = 0; holder < WARP; holder++) {
            const int k = group * WARP + holder;
            const REAL solved = __shfl_sync(ALL_LANES, x[group] * reciprocal[group], holder);
#pragma unroll
            for (int e = group; e < EACH; e++) {
                const int i = e * WARP + lane;
                x[e] -= (i > k && i < size ? __ldg(lower + i * down + k * across) : REAL(0)) * solved;
            }
        }
    }
#pragma unroll
    for (int e = 0; e < EACH; e++) x[e] *= reciprocal[e];
}

// A warp for each column of the inverses of the LEAF x LEAF blocks on the diagonal.
extern "C" __global__ void __launch_bounds__(THREADS, 2) invert(
    REAL* inverses, const REAL* lower, Index down, Index across, Index order, Index unit) {
    const int lane = threadIdx.x % WARP, column = (blockIdx.x * THREADS + threadIdx.x) / WARP;
    if (column >= order) return;
    const int corner = column / LEAF * LEAF, first = column - corner;
    REAL x[EACH];
#pragma unroll
    for (int e = 0; e < EACH; e++) x[e] = e * WARP + lane == first;
    substitute(x, lower + corner * (down + across), down, across, min(LEAF, int(order) - corner), first, unit);
#pragma unroll
    for (int e = 0; e < EACH; e++) inverses[Index(column) * LEAF + e * WARP + lane] = x[e];
}

// Turns the first `order` rows of a matrix stored by columns into U, with a warp for each column beside their L.
extern "C" __global__ void __launch_bounds__(THREADS, 2) solve(REAL* a, Index stride, Index order, Index width) {
    const int lane = threadIdx.x % WARP, column = order + (blockIdx.x * THREADS + threadIdx.x) / WARP;
    if (column >= width) return;
    REAL x[EACH], *b = a + column * stride + lane;
#pragma unroll
    for (int e = 0; e < EACH; e++) x[e] = e * WARP + lane < order ? b[e * WARP] : REAL(0);
    substitute(x, a, 1, stride, order, 0, true);
#pragma unroll
    for (int e = 0; e < EACH; e++)
        if (e * WARP + lane < order) b[e * WARP] = x[e];
}
