// A panel of the blocked LU. A block factors WIDTH columns of one row-major matrix, and swaps the rest of its rows.
//
// A thread holds ROWS rows in registers, and shifts them left at each step, so that the steps are one short loop.
// What is final goes to a tile in shared memory. Rows are only renamed until they are written back.
#include "common/async.cuh"
#include "common/divisor.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"

constexpr int PANEL_THREADS = 512;

struct Panel {
    Index spacing, row;                 // bytes from each matrix, and from each row, to the next
    alignas(8) int first, m, n, pivot;  // the panel starts at (first, first) of an m x n matrix
};

template <class T>
struct Candidate {
    T value;
    int position;  // of its row, after the swaps so far
};

constexpr int NOWHERE = 0x7fffffff;

// Sizes are not negative, so their bits order as they do, with NaN on top. No candidate has the key 0.
__device__ inline unsigned key_of(float size) { return (__float_as_uint(size) & 0x7fffffff) + 1; }
__device__ inline unsigned long long key_of(double size) { return (__double_as_longlong(size) & ~0ull >> 1) + 1; }
template <class T> __device__ auto key_of(Candidate<T> own) {
    return own.position == NOWHERE ? 0 : key_of(pivot_size(own.value));
}

// The lane with the largest key, and among equals the one with the first position.
template <class Key> __device__ int leading_lane(Key key, int position) {
    const Team<WARP> warp{};
    const unsigned high = key >> (8 * sizeof(Key) - 32);
    bool leads = high == warp.largest_in_lanes(high);
    unsigned leaders = __ballot_sync(ALL_LANES, leads);
    if (leaders & (leaders - 1)) {
        if (sizeof(Key) > 4) leads &= unsigned(key) == warp.largest_in_lanes(leads ? unsigned(key) : 0);
        leads &= ~position == warp.largest_in_lanes(leads ? ~position : 0);
        leaders = __ballot_sync(ALL_LANES, leads);
    }
    return 31 - __clz(leaders);
}

template <class T, int WIDTH>
struct alignas(16) Row {
    T item[WIDTH];
};

// Leaves L and U in `tile`, each row where it was, and in `positions` where each belongs. The pivot of step t lay in
// row `sources[t]` at the start, and in row `swaps[t]` by then.
template <class T, int WIDTH, int ROWS>
__device__ void eliminate(
    T (*tile)[WIDTH + 1], int rows, int steps, bool pivot, int* positions, int* sources, int* swaps
) {
    constexpr int RUN = 32 / sizeof(T);  // of columns, which are updated or skipped together
    __shared__ Candidate<T> offers[PANEL_THREADS / WARP];
    __shared__ Row<T, WIDTH> pivot_row;
    const Team<PANEL_THREADS> team{};
    const int warps = (rows + ROWS * WARP - 1) / (ROWS * WARP), threads = warps * WARP;
    if (team.warp() >= warps) return;  // the others only move rows
    const auto meet = [=] { asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory"); };
    Row<T, WIDTH> held[ROWS];
    int position[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const int home = team.rank() + r * threads;
        position[r] = home < rows ? home : -1;
#pragma unroll
        for (int j = 0; j < WIDTH; ++j) held[r].item[j] = home < rows ? tile[home][j] : T(0);
    }
#pragma unroll 1
    for (int t = 0; t < steps; ++t) {
        Candidate<T> best{T(0), NOWHERE};
        auto to_beat = key_of(best);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const bool runs = pivot ? position[r] >= t : position[r] == t;
            const Candidate<T> own{held[r].item[0], runs ? position[r] : NOWHERE};
            const auto key = key_of(own);
            const bool wins = r == 0 || key > to_beat || (key == to_beat && own.position < best.position);
            best.value = either(wins, own.value, best.value);
            if (wins) best.position = own.position, to_beat = key;
        }
        if (team.lane() == leading_lane(to_beat, best.position)) offers[team.warp()] = best;
        meet();
        best = team.lane() < warps ? offers[team.lane()] : Candidate<T>{T(0), NOWHERE};
        best = offers[leading_lane(key_of(best), best.position)];
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (position[r] == best.position) pivot_row = held[r], sources[t] = team.rank() + r * threads;
        if (team.rank() == 0) swaps[t] = best.position;
        const Divisor<T> divisor(best.value);
        T multiplier[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            position[r] = position[r] == best.position ? t : position[r] == t ? best.position : position[r];
            multiplier[r] = divisor.divide(held[r].item[0]);
            if (position[r] > t) tile[team.rank() + r * threads][t] = multiplier[r];
        }
        meet();
        if (team.rank() < WIDTH - t) tile[sources[t]][t + team.rank()] = pivot_row.item[team.rank()];
#pragma unroll
        for (int j = 1; j < WIDTH; ++j) {
            if (j % RUN == 0 && j >= WIDTH - t) break;
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
                held[r].item[j - 1] = minus_product(held[r].item[j], multiplier[r], pivot_row.item[j]);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
        if (position[r] >= 0) positions[team.rank() + r * threads] = position[r];
}

// Moves rows of `count` vectors, less the `gap` from `gap_at` on. `sources` are the rows that come to the top, where
// every row that moves down starts. The lanes of a warp share a vector's moves, and read all before they write any.
template <int WIDTH>
__device__ void swap_rows(
    char* top, Index row, Index count, int gap_at, int gap, int steps, const int* sources, const int* positions
) {
    constexpr int MOVES = WIDTH < 8 ? WIDTH : 8, SHARES = WIDTH / MOVES, SPAN = WARP / SHARES;
    const int lane = threadIdx.x % WARP, first = lane / SPAN * MOVES;
    unsigned rises = 0, falls = 0;
    for (int move = 0, t = first; move < MOVES && t < steps; ++move, ++t)
        rises |= (sources[t] != t) << move, falls |= (positions[t] >= steps) << move;
    if (!__any_sync(ALL_LANES, rises)) return;
#pragma unroll 1
    for (Index start = threadIdx.x / WARP * SPAN; start < count - gap; start += blockDim.x / WARP * SPAN) {
        const Index vector = start + lane % SPAN;
        char* const column = top + (vector < gap_at ? vector : vector + gap) * sizeof(int4);
        if (vector >= count - gap) rises = falls = 0;
        int4 rising[MOVES], falling[MOVES];
#pragma unroll
        for (int move = 0, t = first; move < MOVES; ++move, ++t) {
            if (rises >> move & 1) rising[move] = at<int4>(column, sources[t] * row);
            if (falls >> move & 1) falling[move] = at<int4>(column, t * row);
        }
        __syncwarp();
#pragma unroll
        for (int move = 0, t = first; move < MOVES; ++move, ++t) {
            if (rises >> move & 1) at<int4>(column, t * row) = rising[move];
            if (falls >> move & 1) at<int4>(column, positions[t] * row) = falling[move];
        }
    }
}

// Shared memory holds WIDTH + 1 elements and an int for each row. The pivots count from 1.
template <class T, int WIDTH, int ROWS>
__global__ void __launch_bounds__(PANEL_THREADS, 1) factor_panel(
    GRID_CONSTANT Panel panel, char* matrices, int* pivots
) {
    extern __shared__ __align__(16) char block_shared[];
    __shared__ int sources[WIDTH], swaps[WIDTH];
    const int first = panel.first, rows = panel.m - first, cols = min(panel.n - first, WIDTH), steps = min(rows, cols);
    const auto tile = reinterpret_cast<T(*)[WIDTH + 1]>(block_shared);
    int* const positions = reinterpret_cast<int*>(tile + rows);
    char* const top = matrices + blockIdx.x * panel.spacing + first * panel.row;

    const int j = threadIdx.x % WIDTH, stride = blockDim.x / WIDTH;
    char* const column = top + (first + j) * sizeof(T);
    for (int i = threadIdx.x / WIDTH; i < rows && j < cols; i += stride) fetch(&tile[i][j], column + i * panel.row);
    await_fetches();
    __syncthreads();
    eliminate<T, WIDTH, ROWS>(tile, rows, steps, panel.pivot, positions, sources, swaps);
    __syncthreads();
    pivots += Index(blockIdx.x) * min(panel.m, panel.n) + first;
    if (threadIdx.x < steps) pivots[threadIdx.x] = first + swaps[threadIdx.x] + 1;
#pragma unroll 4
    for (int i = threadIdx.x / WIDTH; i < rows && j < cols; i += stride)
        at<T>(column, positions[i] * panel.row) = tile[i][j];

    constexpr int GAP = WIDTH * sizeof(T) / sizeof(int4);
    const Index vectors = (panel.n * sizeof(T) + sizeof(int4) - 1) / sizeof(int4);
    const int gap_at = first * sizeof(T) / sizeof(int4), gap = min(vectors - gap_at, Index(GAP));
    swap_rows<WIDTH>(top, panel.row, vectors, gap_at, gap, steps, sources, positions);
}
