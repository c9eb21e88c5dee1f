// Prefix sums in one pass, by Merrill and Garland's decoupled look-back. A block holds its tile in registers, notes
// the tile's sum, and adds up earlier notes until it meets a complete prefix. As in CUB, blocks must start in order.
// Limit: the memory's bandwidth, for one read and one write of each element.
#ifndef THREADS
#define THREADS 128
#define VECTORS 32
#endif

constexpr int WARPS = THREADS / 32, TILE = 4 * VECTORS * THREADS;
constexpr unsigned ALL = ~0u;
enum State : unsigned { EMPTY, OWN_SUM, PREFIX };
using Note = unsigned long long;  // a state and a value in one word, so that they arrive together

__device__ Note note(State state, float value) { return (Note)state << 32 | __float_as_uint(value); }

__device__ float warp_scan(float value, int lane) {
#pragma unroll
    for (int reach = 1; reach < 32; reach *= 2) {
        const float below = __shfl_up_sync(ALL, value, reach);
        if (lane >= reach) value += below;
    }
    return value;
}

// The sum of all earlier tiles, found by one warp.
__device__ float look_back(const volatile Note* notes, int lane) {
    float sum = 0;
    unsigned complete = 0;
    for (long long tile = (long long)blockIdx.x - 1 - lane; !complete; tile -= 32) {
        Note seen;
        do seen = tile < 0 ? note(PREFIX, 0) : notes[tile];
        while (__any_sync(ALL, seen >> 32 == EMPTY));
        complete = __ballot_sync(ALL, seen >> 32 == PREFIX);
        if (!(complete & ((1u << lane) - 1))) sum += __uint_as_float(seen);
    }
    return __shfl_sync(ALL, warp_scan(sum, lane), 31);
}

template <bool WHOLE>
__device__ void scan_tile(const float* __restrict__ in, float* __restrict__ out, volatile Note* notes, int count,
                          float* starts) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = 4 * (warp * VECTORS * 32 + lane);
    float4 held[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        const int i = first + 128 * v;
        const auto at = [&](int k) { return i + k < count ? in[i + k] : 0.f; };
        held[v] = WHOLE ? *(const float4*)(in + i) : make_float4(at(0), at(1), at(2), at(3));
    }

    // The sum comes first, since later tiles wait for it.
    float own = 0;
#pragma unroll
    for (float4& x : held) x.y += x.x, x.z += x.y, x.w += x.z, own += x.w;
    own = warp_scan(own, lane);
    if (lane == 31) starts[warp] = own;
    __syncthreads();
    if (warp == 0) {
        const float of_warp = lane < WARPS ? starts[lane] : 0, upto = warp_scan(of_warp, lane);
        if (lane == 31) notes[blockIdx.x] = note(OWN_SUM, upto);
        const float before = look_back(notes, lane);
        if (lane == 31) notes[blockIdx.x] = note(PREFIX, before + upto);
        if (lane < WARPS) starts[lane] = before + upto - of_warp;
    }
    __syncthreads();

    float carry = starts[warp];
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        const float4 x = held[v];
        const float upto = carry + warp_scan(x.w, lane), before = upto - x.w;
        const float sums[] = {before + x.x, before + x.y, before + x.z, upto};
        carry = __shfl_sync(ALL, upto, 31);
        const int i = first + 128 * v;
        if (WHOLE) *(float4*)(out + i) = {sums[0], sums[1], sums[2], sums[3]};
#pragma unroll
        for (int k = 0; k < 4; k++)
            if (!WHOLE && i + k < count) out[i + k] = sums[k];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) scan(const float* in, float* out, Note* notes, long long count) {
    __shared__ float starts[WARPS];
    const long long first = (long long)blockIdx.x * TILE;
    if (first + TILE <= count) scan_tile<true>(in + first, out + first, notes, TILE, starts);
    else scan_tile<false>(in + first, out + first, notes, count - first, starts);
}
