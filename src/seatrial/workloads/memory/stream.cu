// Copy and triad, with one 16-byte access for each array in each thread.
// The last thread takes the elements that fill no vector.
// Limit: the memory's bandwidth.
#ifndef THREADS
#define THREADS 256
#define FACTOR 3
#endif

__device__ long long first_element() { return 4 * ((long long)blockIdx.x * THREADS + threadIdx.x); }

extern "C" __global__ void copy(const float* __restrict__ a, float* __restrict__ c, long long count) {
    long long i = first_element();
    if (i + 4 <= count) *(float4*)(c + i) = *(const float4*)(a + i);
    else for (; i < count; i++) c[i] = a[i];
}

extern "C" __global__ void triad(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
                                 long long count) {
    long long i = first_element();
    if (i + 4 <= count) {
        const float4 x = *(const float4*)(a + i), y = *(const float4*)(b + i);
        *(float4*)(c + i) = {x.x + FACTOR * y.x, x.y + FACTOR * y.y, x.z + FACTOR * y.z, x.w + FACTOR * y.w};
    } else for (; i < count; i++) c[i] = a[i] + FACTOR * b[i];
}
