// A warp for each row of a CSR matrix. The entries stream past L1, which leaves it to the vector.
// A launch takes one of PARTS equal parts of every row: with sorted columns, that needs only a part of the vector.
// Limit: the memory's bandwidth, for one read of each entry.
#ifndef THREADS
#define THREADS 256
#define HELD 14
#define PARTS 2
#endif

template <typename Word>
__device__ Word streamed(const Word* address) {
#if __CUDA_ARCH__ >= 700
    unsigned bits;
    asm("ld.global.nc.L1::no_allocate.b32 %0, [%1];" : "=r"(bits) : "l"(address));
    return reinterpret_cast<Word&>(bits);
#else
    return *address;
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS)
multiply(const float* values, const int* columns, const int* __restrict__ starts, const float* __restrict__ vector,
         float* __restrict__ product, long long rows, long long part) {
    const int row = (blockIdx.x * THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    const int head = starts[row], length = starts[row + 1] - head;
    const int begin = head + length * (int)part / PARTS, end = head + length * ((int)part + 1) / PARTS;
    float sum = 0;
    for (int first = begin / 32 * 32 + lane; first < end; first += 32 * HELD) {  // aligned to whole lines
        float value[HELD];
        int column[HELD];
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            const int entry = min(max(first + 32 * k, begin), end - 1);
            value[k] = streamed(values + entry), column[k] = streamed(columns + entry);
        }
#pragma unroll
        for (int k = 0; k < HELD; k++)
            if (first + 32 * k >= begin && first + 32 * k < end) sum += value[k] * vector[column[k]];
    }
    for (int reach = 16; reach; reach /= 2) sum += __shfl_xor_sync(~0u, sum, reach);
    if (lane == 0) product[row] = part ? product[row] + sum : sum;
}
