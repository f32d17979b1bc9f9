// A narrow system, with one right-hand side, to each thread of a block's first warp. Meanwhile its other warps fetch
// the next tile of rows, and store the last one's solution.
//
// U is never stored. On the way down, a thread saves only its window at the start of each tile. On the way up, it
// eliminates each tile again from there, and substitutes. That moves 9 numbers for a tridiagonal row in place of 13.
#include "banded/tiles.cuh"
#include "banded/window.cuh"

// Each turn starts at a barrier: the tiles from the first to the last, and back.
template <class Tiles> __device__ void copy_tiles(const Tiles& tiles, int last, int systems) {
    if (last >= 0) tiles.fetch_tile(0);
#pragma unroll 1
    for (int turn = -last; turn <= last + 1; ++turn) {
        await_fetches();
        __syncthreads();
        const int tile = last - abs(turn), next = turn < 0 ? tile + 1 : tile - 1;
        if (turn && next >= 0) tiles.fetch_tile(next);  // at the bottom, the tile before is still there
        if (turn > 0) tiles.store_tile(tile + 1, turn == 1, systems);
    }
}

// Returns the first zero pivot, counting from 1, or 0.
template <class T, int LOWER, int WIDTH, int ROWS, class Tiles>
__device__ int solve_tiles(const Tiles& tiles, int n, int last, T* checkpoints) {
    constexpr int PLANE = Tiles::PLANE, SAVED = LOWER * WIDTH * WARP, UNROLLED = WIDTH <= 3 ? 4 : 1;
    Window<T, LOWER, WIDTH> window;
    int info = 0;
    const auto eliminate = [&](int tile, int row, bool keeps) {
        T* const line = tiles.tile(tile) + row * PITCH;
        T entries[WIDTH + 1];
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) entries[j] = row < ROWS ? line[j * PLANE + tiles.source_column(j)] : T(0);
        window.eliminate(entries);
        if (is_zero(entries[0]) && !info) info = tile * ROWS + (row - LOWER) + 1;
#pragma unroll
        for (int j = 0; keeps && j <= WIDTH; ++j) line[j * PLANE + threadIdx.x] = entries[j];
    };
    T solved[WIDTH] = {};  // the newest first
    const auto substitute = [&](int tile, int row) {
        T* const u = tiles.tile(tile) + row * PITCH + threadIdx.x;
        T sum = u[Tiles::B * PLANE];
#pragma unroll
        for (int j = WIDTH - 1; j > 0; --j) {
            solved[j] = solved[j - 1];
            sum = minus_product(sum, u[j * PLANE], solved[j]);
        }
        solved[0] = Divisor<T>(u[0]).divide(sum);
        u[Tiles::X * PLANE] = either(info, not_a_number<T>(), solved[0]);
    };
#pragma unroll 1
    for (int tile = 0; tile < last; ++tile) {
        window.exchange(true, checkpoints + Index(tile) * SAVED);
        __syncthreads();
#pragma unroll UNROLLED
        for (int row = 0; row < ROWS; ++row) eliminate(tile, row, false);
    }
#pragma unroll 1
    for (int tile = last; tile >= 0; --tile) {
        const int rows = min(n - tile * ROWS, ROWS), steps = rows + (tile == last ? LOWER : 0);
        __syncthreads();
#pragma unroll UNROLLED
        for (int row = 0; row < min(steps, ROWS); ++row) eliminate(tile, row, true);
#pragma unroll 1
        for (int row = ROWS; row < steps; ++row) eliminate(tile, row, true);
        if (tile) window.exchange(false, checkpoints + Index(tile - 1) * SAVED);
#pragma unroll UNROLLED
        for (int row = steps - 1; row >= 0; --row) substitute(tile, row);
    }
    if (last >= 0) __syncthreads();
    return info;
}

template <class T, int LOWER, int UPPER, int ROWS, int THREADS, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(THREADS) void per_thread(GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, SYSTEM_ARRAYS) {
    constexpr int WIDTH = LOWER + UPPER + 1;
    extern __shared__ __align__(16) char shared[];
    const int last = (Index(call.n) + ROWS - 1) / ROWS - 1, lane = threadIdx.x % WARP;
    const Index columns = max(call.columns.count, Index(1)), first = Index(blockIdx.x) * WARP;
    const int systems = min(call.members.count * columns - first, Index(WARP));
    const Index system = first + min(lane, systems - 1);
    const Index member = columns > 1 ? system / columns : system, column = system - member * columns;
    const Arrays arrays = GIVEN_ARRAYS;
    const Tiles<T, LOWER, WIDTH, ROWS, THREADS - WARP, decltype(call)> tiles(call, shared, arrays, member, column);
    if (threadIdx.x >= WARP) return copy_tiles(tiles, last, systems);
    T* const checkpoints = scratch ? reinterpret_cast<T*>(scratch) + first * last * (LOWER * WIDTH) : tiles.end();
    const int info = solve_tiles<T, LOWER, WIDTH, ROWS>(tiles, call.n, last, checkpoints + lane);
    if (lane < systems) call.report(arrays, member, info, column, columns);
}
