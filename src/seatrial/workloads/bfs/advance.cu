// One level of a breadth-first search. Edges mark their ends in a bitmap, which stays in L2 when the hop counts cannot.
// A block lists its newly marked vertices, so that its warps are full when they follow the edges.
// Limit: one atomic operation in L2 for each edge.
#ifndef THREADS
#define THREADS 256
#define EACH 8
#endif

constexpr int VERTICES = EACH * THREADS, WORDS = VERTICES / 32;  // of a block

// `marked` is from the level before, and `marking` for the next. Old marks may stay in both, since `seen` masks them.
extern "C" __global__ void __launch_bounds__(THREADS)
advance(const int* __restrict__ starts, const int* __restrict__ targets, const unsigned* __restrict__ marked,
        unsigned* __restrict__ marking, unsigned* __restrict__ seen, unsigned char* __restrict__ hops, int* deepest,
        long long level) {
    __shared__ int2 frontier[VERTICES];  // each vertex's range of edges
    __shared__ unsigned fresh[WORDS];
    __shared__ int count;
    unsigned own = 0;
    if (const int word = blockIdx.x * WORDS + threadIdx.x; threadIdx.x < WORDS) {
        fresh[threadIdx.x] = own = marked[word] & ~seen[word];
        if (own) seen[word] |= own;
    }
    if (threadIdx.x == 0) count = 0;
    if (!__syncthreads_or(own)) return;
    if (threadIdx.x == 0) *deepest = level;
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        const int place = k * THREADS + threadIdx.x, vertex = blockIdx.x * VERTICES + place;
        if (fresh[place / 32] >> place % 32 & 1) {
            hops[vertex] = level;
            frontier[atomicAdd(&count, 1)] = {starts[vertex], starts[vertex + 1]};
        }
    }
    __syncthreads();
    for (int entry = threadIdx.x; entry < count; entry += THREADS)
        for (int2 edges = frontier[entry]; edges.x < edges.y; edges.x++) {
            const unsigned end = targets[edges.x];
            atomicOr(marking + end / 32, 1u << end % 32);
        }
}
