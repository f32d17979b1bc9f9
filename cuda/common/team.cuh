// A team is the threads that share one matrix: 4 to 32 lanes of a warp, or a whole block of LANES threads.
// The teams of a warp take the same branches, so that every shuffle and vote can name all 32 lanes.
#pragma once

constexpr unsigned ALL_LANES = 0xffffffff;
constexpr int WARP = 32, MAX_THREADS = 256;

// Exact for the counts of a tile, and a fifth of the instructions of an integer division.
__device__ inline int small_quotient(int a, int b) { return __fdividef(a + 0.5f, b); }

// Applies a shuffle to each 32-bit word of a value.
template <class V, class F> __device__ V wordwise(V value, F shuffle) {
    unsigned words[sizeof(V) / 4];
    memcpy(words, &value, sizeof(V));
#pragma unroll
    for (unsigned& word : words) word = shuffle(word);
    memcpy(&value, words, sizeof(V));
    return value;
}

template <int LANES>
struct Team {
    static constexpr bool IS_BLOCK = LANES > WARP;
    static constexpr int WIDTH = IS_BLOCK ? WARP : LANES;
    char* mailbox;  // shared memory through which the warps of a block talk

    __device__ int size() const { return LANES; }
    __device__ int rank() const { return IS_BLOCK ? threadIdx.x : threadIdx.x % LANES; }
    __device__ int lane() const { return threadIdx.x % WIDTH; }
    __device__ int warp() const { return IS_BLOCK ? threadIdx.x / WARP : 0; }
    __device__ int warps() const { return IS_BLOCK ? LANES / WARP : 1; }

    __device__ void sync() const {
        if constexpr (IS_BLOCK) __syncthreads();
        else __syncwarp();
    }

    // Divides the indices below `count` among the threads.
    template <class F> __device__ void each(int count, F visit) const {
#pragma unroll 1
        for (int first = 0; first < count; first += LANES)
            if (count % LANES == 0 || first + rank() < count) visit(first + rank());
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

    // The first index below `count` that passes the test, counting from 1, or 0.
    template <class F> __device__ int first(int count, F test) const {
        unsigned found = 0;
#pragma unroll 1
        for (unsigned i = rank(); i < count; i += size())
            if (!found && test(i)) found = ~i;
        found = IS_BLOCK ? reduce(found, [](unsigned a, unsigned b) { return max(a, b); }) : largest_in_lanes(found);
        return found ? ~found + 1 : 0;
    }
};
