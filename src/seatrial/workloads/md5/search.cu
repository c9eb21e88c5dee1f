// MD5 of a run of keys in each warp. A step needs the integer unit for its logic and for its rotation with an addition.
// A multiply-add by a 1 that the compiler cannot see keeps the other two additions apart, and so off that unit.
// Limit: the integer unit, with 64 instructions a cycle on each multiprocessor and 128 for each hash.
#ifndef THREADS
#define THREADS 64
#define RUN 4096
#endif

struct Addends { unsigned step[64], distance; };

__device__ unsigned distance(const Addends& addends, unsigned counter, unsigned one) {
    constexpr int TURNS[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    unsigned a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        const int round = i / 16, word = (round == 0 ? i : round == 1 ? 5 * i + 1 : round == 2 ? 3 * i + 5 : 7 * i) % 16;
        const unsigned mixed = round == 0 ? b & c | ~b & d : round == 1 ? d & b | ~d & c : round == 2 ? b ^ c ^ d : c ^ (b | ~d);
        unsigned total = a + addends.step[i];
        if (word == 0) total += counter;
        asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(total) : "r"(mixed), "r"(one));
        a = d, d = c, c = b, b += __funnelshift_l(total, total, TURNS[round][i % 4]);
    }
    return a + b + c + d + addends.distance;
}

extern "C" __global__ void __launch_bounds__(THREADS) search(Addends addends, unsigned* reports, long long keys,
                                                             unsigned one) {
    const long long run = (blockIdx.x * THREADS + threadIdx.x) / 32;
    const int count = min(keys - run * RUN, (long long)RUN), lane = threadIdx.x % 32;
    unsigned least = ~0u;
#pragma unroll 2
    for (int place = lane; place < count; place += 32)
        least = min(least, distance(addends, run * RUN + place, one) & -RUN | place);
    for (int reach = 16; reach; reach /= 2) least = min(least, __shfl_xor_sync(~0u, least, reach));
    if (lane == 0 && count > 0) reports[run] = least;
}
