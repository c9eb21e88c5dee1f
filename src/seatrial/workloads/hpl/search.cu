// LU with partial pivoting of a tall slice of a panel, on few multiprocessors, so that the update keeps the others.
// Each thread holds a strip of its rows in registers. For each column the blocks post their best rows to each other.
// The limit is those two trips through the L2 cache. Rows stay where they are until `exchange` moves them all at once.

#ifndef SLICE
#define SLICE 128  // the most columns
#endif
#ifndef MOST_BLOCKS
#define MOST_BLOCKS 132
#endif

using Key = unsigned long long;
constexpr int WARP = 32, THREADS = 512, WARPS = THREADS / WARP, HELD = 2, STRIP = 16;
constexpr int BATCH = 4;  // columns whose loads are in flight together
constexpr unsigned ALL_LANES = 0xffffffff;
constexpr int ROW_BITS = 20, ROW_MASK = (1 << ROW_BITS) - 1;

// One element of a block's best row. Each half is written whole and names its column, so no flag or fence is needed.
struct alignas(16) Letter {
    unsigned low, column_and_place, high, column_and_row;

    __device__ static Letter of(int column, double value, int place, int row) {
        const unsigned stamp = (column + 1) << ROW_BITS;
        return {unsigned(__double2loint(value)), stamp | place, unsigned(__double2hiint(value)), stamp | row};
    }
    __device__ bool is_for(int column) const {
        return column_and_place >> ROW_BITS == column + 1 && column_and_row >> ROW_BITS == column + 1;
    }
    __device__ double value() const { return __hiloint2double(high, low); }
    __device__ int place() const { return column_and_place & ROW_MASK; }
    __device__ int row() const { return column_and_row & ROW_MASK; }
};

struct Box {
    Letter rows[MOST_BLOCKS][STRIP];
    Letter candidates[MOST_BLOCKS];  // each row's element in the column that is searched
};

__device__ inline void post(Letter* to, Letter l) {
    asm volatile("st.volatile.global.v4.u32 [%0], {%1, %2, %3, %4};"
                 ::"l"(to), "r"(l.low), "r"(l.column_and_place), "r"(l.high), "r"(l.column_and_row) : "memory");
}

__device__ inline Letter await(const Letter* at, int column) {
    Letter l;
    do asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                    : "=r"(l.low), "=r"(l.column_and_place), "=r"(l.high), "=r"(l.column_and_row) : "l"(at) : "memory");
    while (!l.is_for(column));
    return l;
}

// Orders rows as candidates. A row's place is where LAPACK's swaps would have put it by now.
__device__ inline Key key_of(double value, int place, int column, int height) {
    return place >= column && place < height ? Key(__double_as_longlong(value)) << 1 | 1 : 0;
}

__device__ inline unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    for (int distance = WARP / 2; distance; distance /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

// The first lane with the largest key.
__device__ inline int leader(Key key) {
    const unsigned high = key >> 32, low = key;
    const bool is_ahead = high == warp_max(high);
    const unsigned best = warp_max(is_ahead ? low : 0);
    return __ffs(__ballot_sync(ALL_LANES, is_ahead && low == best)) - 1;
}

// What `search` leaves for `exchange`.
struct Notes {
    double upper[SLICE][SLICE];  // by columns: U, except for each strip's own triangle
    int source[SLICE];           // the row that belongs in each of the first places
    int target[SLICE];           // the place of each of the first rows
};

// Needs all its blocks resident at once, each with `share` rows, and two empty boxes.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
search(double* a, int stride, int height, int width, int share, Box* boxes, Notes* notes, int* pivots, int corner) {
    __shared__ Key keys[WARPS];
    __shared__ double diagonal[STRIP][STRIP];
    __shared__ int pivot_places[STRIP], pivot_rows[STRIP];
    __shared__ __align__(16) double upper[SLICE][STRIP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, blocks = gridDim.x;
    int row[HELD], place[HELD];
#pragma unroll
    for (int r = 0; r < HELD; r++) {
        const int own = (warp * HELD + r) * WARP + lane;
        row[r] = place[r] = own < share ? min(int(blockIdx.x) * share + own, height) : height;
    }
    for (int first = 0; first < width; first += STRIP) {
        double x[HELD][STRIP];
        const auto is_left = [&](int r, int column) { return place[r] >= column && place[r] < height; };
#pragma unroll
        for (int k = 0; k < STRIP; k++)
#pragma unroll
            for (int r = 0; r < HELD; r++)
                x[r][k] = is_left(r, first) && first + k < width ? a[(first + k) * stride + row[r]] : 0;

#pragma unroll
        for (int j = 0; j < STRIP; j++) {
            const int column = first + j;
            if (column >= width) break;
            // Two boxes take turns. A block can be one column ahead of another, but not two.
            Box& box = boxes[j % 2];
            Key key[HELD], own = 0;
#pragma unroll
            for (int r = 0; r < HELD; r++) own = max(own, key[r] = key_of(x[r][j], place[r], column, height));
            const bool leads = lane == leader(own);
            if (leads) keys[warp] = own;
            __syncthreads();
            if (warp == leader(lane < WARPS ? keys[lane] : 0) && leads) {
                const bool second = key[0] < own;
#pragma unroll
                for (int n = 0; n < STRIP; n++) {
                    const int k = (j + n) % STRIP;
                    const Letter letter = second ? Letter::of(column, x[1][k], place[1], row[1])
                                                 : Letter::of(column, x[0][k], place[0], row[0]);
                    if (n == 0) post(box.candidates + blockIdx.x, letter);
                    post(box.rows[blockIdx.x] + k, letter);
                }
            }
            if (warp == 0) {  // More readers would only slow the letters down.
                Key best = 0;
                int winner = 0;
                for (int block = lane; block < blocks; block += WARP) {
                    const Letter candidate = await(box.candidates + block, column);
                    const Key other = key_of(candidate.value(), candidate.place(), column, height);
                    if (other > best) best = other, winner = block;
                }
                winner = __shfl_sync(ALL_LANES, winner, leader(best));
                if (lane < STRIP) {
                    const Letter element = await(box.rows[winner] + lane, column);
                    diagonal[j][lane] = element.value();
                    if (lane == 0) pivot_places[j] = element.place(), pivot_rows[j] = element.row();
                }
            }
            __syncthreads();

            const double reciprocal = 1 / diagonal[j][j];
#pragma unroll
            for (int r = 0; r < HELD; r++) {
                place[r] = place[r] == pivot_places[j] ? column : place[r] == column ? pivot_places[j] : place[r];
                if (!is_left(r, column + 1)) continue;
                x[r][j] *= reciprocal;
#pragma unroll
                for (int k = j + 1; k < STRIP; k++) x[r][k] -= x[r][j] * diagonal[j][k];
            }
        }

        // Every block solves for the strip's rows of U, from what their owners wrote before they posted them.
        const int next = first + STRIP;
        __threadfence();
        __syncthreads();
        for (int column = next + threadIdx.x; column < width; column += THREADS) {
            double u[STRIP];
#pragma unroll
            for (int i = 0; i < STRIP; i++) u[i] = __ldcg(a + column * stride + pivot_rows[i]);
#pragma unroll
            for (int i = 0; i < STRIP; i++) {
#pragma unroll
                for (int k = 0; k < i; k++) u[i] -= diagonal[i][k] * u[k];
                upper[column][i] = u[i];
                if (blockIdx.x == 0) notes->upper[column][first + i] = u[i];
            }
        }
        if (blockIdx.x == 0 && threadIdx.x < min(STRIP, width - first))
            pivots[first + threadIdx.x] = corner + pivot_places[threadIdx.x];
#pragma unroll
        for (int k = 0; k < STRIP; k++)
#pragma unroll
            for (int r = 0; r < HELD; r++)
                if (is_left(r, first) && first + k < width) a[(first + k) * stride + row[r]] = x[r][k];
        __syncthreads();

        if (is_left(0, next) || is_left(1, next))
            for (int column = next; column < width; column += BATCH) {
                double c[BATCH][HELD];
#pragma unroll
                for (int b = 0; b < BATCH; b++)
#pragma unroll
                    for (int r = 0; r < HELD; r++)
                        c[b][r] = is_left(r, next) && column + b < width ? a[(column + b) * stride + row[r]] : 0;
#pragma unroll
                for (int k = 0; k < STRIP; k++)
#pragma unroll
                    for (int b = 0; b < BATCH; b++)
#pragma unroll
                        for (int r = 0; r < HELD; r++) c[b][r] -= x[r][k] * upper[column + b][k];
#pragma unroll
                for (int b = 0; b < BATCH; b++)
#pragma unroll
                    for (int r = 0; r < HELD; r++)
                        if (is_left(r, next) && column + b < width) a[(column + b) * stride + row[r]] = c[b][r];
            }
        __syncthreads();
        __threadfence();
    }
#pragma unroll
    for (int r = 0; r < HELD; r++) {
        if (place[r] < width) notes->source[place[r]] = row[r];
        if (row[r] < width) notes->target[row[r]] = place[r];
    }
}

// A block for each column of the whole panel, of which the slice starts at `corner`, and a thread for each pivot.
// It also empties the boxes.
extern "C" __global__ void exchange(
    double* a, int stride, int width, const Notes* notes, int corner, Box* boxes) {
    constexpr int LETTERS = 2 * sizeof(Box) / sizeof(Letter);
    for (int k = blockIdx.x * blockDim.x + threadIdx.x; k < LETTERS; k += gridDim.x * blockDim.x)
        reinterpret_cast<Letter*>(boxes)[k] = {};
    double* column = a + size_t(blockIdx.x) * stride + corner;
    const int i = min(int(threadIdx.x), width - 1), j = blockIdx.x - corner;
    const bool is_noted = j >= 0 && j < width && i / STRIP < j / STRIP;
    const double rising = is_noted ? notes->upper[j][i] : column[notes->source[i]], sinking = column[i];
    __syncthreads();
    if (threadIdx.x >= width) return;
    column[i] = rising;
    if (notes->target[i] >= width) column[notes->target[i]] = sinking;
}
