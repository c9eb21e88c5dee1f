// One level of a breadth-first search. A block lists its vertices that are on the frontier; eight threads then share
// each one's edges, so that reading them is coalesced. Threads that find the same vertex write the same level.
// Limit: a random read of one byte for each edge, which costs a 32-byte sector of L2.
#ifndef THREADS
#define THREADS 256
#define EACH 8
#define UNSEEN 255
#endif

constexpr int TEAM = 8;

extern "C" __global__ void __launch_bounds__(THREADS)
advance(const int* __restrict__ starts, const int* __restrict__ targets, unsigned char* hops, int* deepest,
        long long vertices, long long level) {
    __shared__ int2 frontier[EACH * THREADS];  // each vertex's range of edges
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const int first = blockIdx.x * EACH * THREADS + threadIdx.x;
    unsigned due = 0;
#pragma unroll
    for (int k = 0; k < EACH; k++) due |= (first + k * THREADS < vertices && hops[first + k * THREADS] == level) << k;
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if (due >> k & 1) frontier[atomicAdd(&count, 1)] = {starts[first + k * THREADS], starts[first + k * THREADS + 1]};
    __syncthreads();

    bool found = false;
    for (int entry = threadIdx.x / TEAM; entry < count; entry += THREADS / TEAM)
        for (int edge = frontier[entry].x + threadIdx.x % TEAM; edge < frontier[entry].y; edge += TEAM)
            if (const int end = targets[edge]; hops[end] == UNSEEN) hops[end] = level + 1, found = true;
    if (__syncthreads_or(found) && threadIdx.x == 0) *deepest = level + 1;
}
