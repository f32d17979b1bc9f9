// A team is the threads that share one matrix: 8, 16 or 32 lanes of a warp, or a whole block.
// The teams of a warp take the same branches, so that every shuffle and vote can name all 32 lanes.
#pragma once
#include "determinant.cuh"

constexpr unsigned ALL_LANES = 0xffffffff;
constexpr int WARP = 32, MAX_THREADS = 256;

// Applies a shuffle to each 32-bit word of a value.
template <class V, class F> __device__ V wordwise(V value, F shuffle) {
    unsigned words[sizeof(V) / 4];
    memcpy(words, &value, sizeof(V));
#pragma unroll
    for (unsigned& word : words) word = shuffle(word);
    memcpy(&value, words, sizeof(V));
    return value;
}

// Sizes are not negative, so their bits order as they do, with NaN on top.
struct Bits {
    unsigned high, low;
    Bits() = default;
    __device__ explicit Bits(float size) : high(__float_as_uint(size) & 0x7fffffff), low(0) {}
    __device__ explicit Bits(double size) : high(__double2hiint(size) & 0x7fffffff), low(__double2loint(size)) {}
};

template <int LANES>
struct Team {
    static constexpr bool IS_BLOCK = LANES > WARP;
    static constexpr int WIDTH = IS_BLOCK ? WARP : LANES;
    char* mailbox;  // shared memory through which the warps of a block talk

    __device__ int size() const { return IS_BLOCK ? blockDim.x : LANES; }
    __device__ int rank() const { return IS_BLOCK ? threadIdx.x : threadIdx.x % LANES; }
    __device__ int lane() const { return threadIdx.x % WIDTH; }
    __device__ int warp() const { return IS_BLOCK ? threadIdx.x / WARP : 0; }
    __device__ int warps() const { return IS_BLOCK ? blockDim.x / WARP : 1; }

    __device__ void sync() const {
        if constexpr (IS_BLOCK) __syncthreads();
        else __syncwarp();
    }

    template <class V> __device__ V from_lane(V value, int source) const {
        return wordwise(value, [=](unsigned word) { return __shfl_sync(ALL_LANES, word, source, WIDTH); });
    }

    template <class V, class F> __device__ V reduce_lanes(V value, F combine) const {
#pragma unroll
        for (int step = WIDTH / 2; step; step /= 2)
            value = combine(value, wordwise(value, [=](unsigned w) { return __shfl_xor_sync(ALL_LANES, w, step); }));
        return value;
    }

    template <class V, class F> __device__ V reduce(V value, F combine) const {
        value = reduce_lanes(value, combine);
        if constexpr (IS_BLOCK) {
            V* partial = reinterpret_cast<V*>(mailbox);
            if (lane() == 0) partial[warp()] = value;
            sync();
            value = partial[0];
#pragma unroll 1
            for (int other = 1; other < warps(); ++other) value = combine(value, partial[other]);
            sync();
        }
        return value;
    }

    __device__ unsigned largest_in_lanes(unsigned value) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (WIDTH == WARP) return __reduce_max_sync(ALL_LANES, value);
#endif
        return reduce_lanes(value, [](unsigned a, unsigned b) { return max(a, b); });
    }

    // For a team of fewer lanes than a warp, it covers the whole warp.
    __device__ bool any(bool own) const { return IS_BLOCK ? __syncthreads_or(own) : __any_sync(ALL_LANES, own); }

    // The lane of the largest candidate, and among equals the one with the lowest position.
    __device__ int elect(bool candidate, Bits size, int position) const {
        const unsigned key = candidate ? size.high + 1 : 0;
        bool leads = key == largest_in_lanes(key);
        unsigned leaders = __ballot_sync(ALL_LANES, leads);
        if (__popc(leaders) > WARP / WIDTH) {  // the high word nearly always decides
            const unsigned low = largest_in_lanes(leads ? size.low : 0);
            leads = leads && size.low == low;
            const unsigned earliest = largest_in_lanes(leads ? ~position : 0);
            leaders = __ballot_sync(ALL_LANES, leads && unsigned(~position) == earliest);
        }
        return __ffs(leaders >> (threadIdx.x % WARP - lane())) - 1;
    }

    // The first index below `count` that passes the test, counting from 1, or 0.
    template <class F> __device__ int first(int count, F test) const {
        unsigned found = 0;
#pragma unroll 1
        for (unsigned i = rank(); i < count; i += size())
            if (!found && test(i)) found = ~i;
        found = IS_BLOCK ? reduce(found, [](unsigned a, unsigned b) { return max(a, b); }) : largest_in_lanes(found);
        return found ? ~found + 1 : 0;
    }

    template <class T, class F> __device__ Scaled<T> product(int count, F factor) const {
        const auto times = [](Scaled<T> a, Scaled<T> b) { return a * b; };
        const auto renewed = [](Scaled<T> a) { return split(a.mantissa, a.exponent); };
        Scaled<T> own = rank() < count ? split(factor(rank())) : Scaled<T>{T(1), 0};
#pragma unroll 1
        for (unsigned i = rank() + size(); i < count; i += size()) own = renewed(own * split(factor(i)));
        if constexpr (IS_BLOCK) return reduce(own, [&](Scaled<T> a, Scaled<T> b) { return renewed(a * b); });
        else return reduce(own, times);
    }
};

// Where a row ends up after the swaps. Each thread can follow its own, where applying the swaps would be serial.
template <class F> __device__ int final_position(int row, int steps, F swapped_with) {
#pragma unroll 4
    for (int step = 0; step < steps; ++step) {
        const int other = swapped_with(step);
        row = row == step ? other : row == other ? step : row;
    }
    return row;
}
