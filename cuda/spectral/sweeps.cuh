// What the QR iterations of eigh and the SVD share: one lane makes a sweep and records its rotations, and the whole
// team then applies those to the vectors, each thread to its own rows.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "qr/held.cuh"

// The rows from `first` to `last`, which have not split.
struct Block {
    int first, last;
};

// The teams that iterate in step. Alone, a team would leave most of a warp idle in its sweeps. If IS_POOLED, one warp
// therefore makes those of all the teams in a block. The warps take turns, as each has only its own scheduler.
template <int LANES, bool IS_POOLED = false>
struct Sweepers {
    int room_bytes = 0;

    // It is a barrier too.
    __device__ bool any(bool own) const {
        __syncwarp();
        return IS_POOLED ? __syncthreads_or(own) : Team<LANES>{}.any(own);
    }

    // Calls sweep(the bytes from this team's room to another's) once for each team, and ends with a barrier.
    template <class Sweep> __device__ void each_room(int turn, Sweep sweep) const {
        if constexpr (IS_POOLED) {
            const int team = threadIdx.x - (turn & (blockDim.x / WARP - 1)) * WARP;
            if (unsigned(team) < blockDim.x / LANES) sweep((team - int(threadIdx.x / LANES)) * room_bytes);
            __syncthreads();
        } else {
            if (Team<LANES>{}.rank() == 0) sweep(0);
            Team<LANES>{}.sync();
        }
    }
};

// Vectors in the columns of an m x n matrix. With M and N, which repeat those, they are held until `put_back`.
// The caller sets barriers before and after.
template <class T, class I, int LANES, int M = 0, int N = 0>
struct Rotated {
    Strided<T, I> a;
    HeldBy<T, M, N, Grid<LANES, LANES>> held;

    __device__ __forceinline__ Rotated(Strided<T, I> a, int) : a(a) { held.load(a); }
    __device__ __forceinline__ void put_back() const { held.store(a); }

    // Registers have no indices, so it takes whole runs of rotations, and those outside the block become the identity.
    template <class Turn> __device__ __forceinline__ void apply(Turn* turns, Block block) {
        constexpr int RUN = 4;
#pragma unroll
        for (int first = 0; first < N - 1; first += LANES) {
            const int k = first + Team<LANES>{}.rank();
            if (k < N - 1 && (k < block.first || k >= block.last)) turns[k] = {1, 0};
        }
        Team<LANES>{}.sync();
#pragma unroll
        for (int first = 0; first < N - 1; first += RUN) {
            if (first >= block.last) break;
            if (first + RUN <= block.first) continue;
#pragma unroll
            for (int k = first; k < min(first + RUN, N - 1); ++k) {
                const Turn turn = turns[k];
#pragma unroll
                for (int i = 0; i < held.ROWS; ++i) turn.apply(held.own[i][k], held.own[i][k + 1]);
            }
        }
    }
};

// Without M, they stay in memory.
template <class T, class I, int LANES, int N>
struct Rotated<T, I, LANES, 0, N> {
    Strided<T, I> a;
    int m;

    __device__ void put_back() const {}

    template <int ROWS, class Turn> __device__ void apply_from(int i, const Turn* turns, Block block) const {
        const Strided<T, I> own = a.from(i, 0);
        T carried[ROWS], next[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) carried[row] = own(row * LANES, block.first);
#pragma unroll 2
        for (int k = block.first; k < block.last; ++k) {
            const Turn turn = turns[k];
#pragma unroll
            for (int row = 0; row < ROWS; ++row) next[row] = own(row * LANES, k + 1);
#pragma unroll
            for (int row = 0; row < ROWS; ++row) {
                turn.apply(carried[row], next[row]);
                own(row * LANES, k) = carried[row], carried[row] = next[row];
            }
        }
#pragma unroll
        for (int row = 0; row < ROWS; ++row) own(row * LANES, block.last) = carried[row];
    }

    template <class Turn> __device__ void apply(const Turn* turns, Block block) const {
        if (!block.last) return;
        int i = Team<LANES>{}.rank();
#pragma unroll 1
        for (; i + 3 * LANES < m; i += 4 * LANES) apply_from<4>(i, turns, block);
        if (i + LANES < m) apply_from<2>(i, turns, block), i += 2 * LANES;
        if (i < m) apply_from<1>(i, turns, block);
    }
};
