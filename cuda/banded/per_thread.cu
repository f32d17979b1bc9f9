// A narrow system, with one right-hand side, to each thread of a block's first warp. Meanwhile its other warps fetch
// the next tile of rows, and store the last one's solution.
//
// U is never stored. On the way down, a thread saves only its window at the start of each tile. On the way up, it
// eliminates each tile again from there, and substitutes. That moves 9 numbers for a tridiagonal row in place of 13.
// A matrix with many right-hand sides is FACTORED once, by `record_steps`, and the threads only repeat its steps.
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
        if (turn > 0) tiles.store_tile(tile + 1, systems);
    }
    __syncthreads();  // a failed system's NaN must come after these stores
}

struct Pivots {
    int zero = 0;      // the first, counting from 1
    int infinite = 0;  // whether any is. A bool would take more instructions
};

template <class T, int LOWER, int WIDTH, bool FACTORED, int ROWS, class Tiles, class Window>
__device__ Pivots solve_tiles(const Tiles& tiles, Window window, int n, int last, T* checkpoints) {
    constexpr int PLANE = Tiles::PLANE, B = Tiles::B, SAVED = Window::SAVED * WARP, UNROLLED = WIDTH <= 3 ? 4 : 1;
    Pivots pivots;
    const auto eliminate = [&](int tile, int row, bool keeps) {
        T entries[B + 1] = {};
        if (row < ROWS) tiles.read(tile, row, entries);
        window.eliminate(entries);
#pragma unroll
        for (int j = FACTORED ? B : 0; keeps && j <= B; ++j)
            tiles.tile(tile)[j * PLANE + row * PITCH + threadIdx.x] = entries[j];
    };
    const auto put = [&](int tile, int row, T unknown) {
        tiles.tile(tile)[Tiles::X * PLANE + row * PITCH + threadIdx.x] = unknown;
    };
    Unknowns<T, WIDTH> unknowns;
    const auto substitute = [&](int tile, int row) {
        T* const line = tiles.tile(tile) + row * PITCH;
        const auto u = [&](int j) { return line[j * PLANE + (FACTORED ? tiles.source_column(j) : threadIdx.x)]; };
        if (is_zero(u(0))) pivots.zero = tile * ROWS + (row - LOWER) + 1;
        if (LOWER && !FACTORED && is_infinite(u(0))) pivots.infinite = 1;
        put(tile, row, unknowns.next(u, line[B * PLANE + threadIdx.x]));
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
        const int steps = tile == last ? n - tile * ROWS + LOWER : ROWS;
        __syncthreads();
#pragma unroll UNROLLED
        for (int row = 0; row < min(steps, ROWS); ++row) eliminate(tile, row, true);
#pragma unroll 1
        for (int row = ROWS; row < steps; ++row) eliminate(tile, row, true);
        if (tile) window.exchange(false, checkpoints + Index(tile - 1) * SAVED);
#pragma unroll
        for (int i = 0; i < LOWER; ++i) put(tile, ROWS + i, unknowns.solved[i]);  // so that whole sectors are stored
#pragma unroll UNROLLED
        for (int row = steps - 1; row >= 0; --row) substitute(tile, row);
    }
    if (last >= 0) __syncthreads();
    __syncthreads();  // X is stored
    return pivots;
}

// The systems of one block. Its lanes past the last repeat that one.
struct Share {
    int systems;
    Index columns, member, column;

    template <class Call> __device__ explicit Share(const Call& call) : columns(max(call.columns.count, Index(1))) {
        const Index first = Index(blockIdx.x) * WARP;
        systems = min(call.members.count * columns - first, Index(WARP));
        const Index system = first + min(int(threadIdx.x % WARP), systems - 1);
        member = columns > 1 ? system / columns : system;
        column = system - member * columns;
    }
};

template <class T, int LOWER, int UPPER, int ROWS, int THREADS, bool FACTORED, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(THREADS) void per_thread(GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, SYSTEM_ARRAYS) {
    constexpr int WIDTH = LOWER + UPPER + 1;
    extern __shared__ __align__(16) char shared[];
    const int last = (Index(call.n) + FACTORED * LOWER + ROWS - 1) / ROWS - 1;
    const Share own(call);
    const Arrays arrays = GIVEN_ARRAYS;
    const Tiles<T, LOWER, WIDTH, FACTORED, ROWS, THREADS - WARP, decltype(call)> tiles(
        call, shared, arrays, own.member, own.column
    );
    if (threadIdx.x >= WARP) return copy_tiles(tiles, last, own.systems);
    const auto solve = [&](auto window) {
        const Index before = Index(blockIdx.x) * last * window.SAVED * WARP;
        T* const checkpoints = scratch ? reinterpret_cast<T*>(scratch) + before : tiles.end();
        return solve_tiles<T, LOWER, WIDTH, FACTORED, ROWS>(tiles, window, call.n, last, checkpoints + threadIdx.x);
    };
    Pivots pivots;
    if constexpr (FACTORED) pivots = solve(Replay<T, LOWER, WIDTH>());
    else pivots = solve(Window<T, LOWER, WIDTH>());
    if (threadIdx.x >= own.systems) return;
    call.report(arrays, own.member, pivots.zero, own.column, own.columns);
    if (pivots.zero || (pivots.infinite && !call.template has_nonfinite<T>(arrays, own.member, 0, 1))) {
        char* const solution = tiles.starts[tiles.X * WARP + threadIdx.x];
#pragma unroll 1
        for (int i = 0; call.columns.count && i < call.n; ++i)
            at<T>(solution, i * call.steps[SOLUTION]) = not_a_number<T>();
    }
}

// Records each member's steps in the scratch, with the members side by side. The call has no columns.
template <class T, int LOWER, int UPPER, int ROWS, int THREADS, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(THREADS) void record_steps(GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, SYSTEM_ARRAYS) {
    constexpr int WIDTH = LOWER + UPPER + 1, PARTS = WIDTH + LOWER + 1, UNROLLED = WIDTH <= 3 ? 4 : 1;
    extern __shared__ __align__(16) char shared[];
    const Index steps = Index(call.n) + LOWER;
    const Share own(call);
    const Tiles<T, LOWER, WIDTH, false, ROWS, THREADS - WARP, decltype(call)> tiles(
        call, shared, GIVEN_ARRAYS, own.member, 0
    );
    Window<T, LOWER, WIDTH> window;
    T* record = reinterpret_cast<T*>(scratch) + own.member;
    Pivots pivots;
#pragma unroll 1
    for (int tile = -1; Index(tile) * ROWS < steps; ++tile) {
        if (threadIdx.x >= WARP && Index(tile + 1) * ROWS < steps) tiles.fetch_tile(tile + 1);
        const int rows = tile >= 0 && threadIdx.x < own.systems ? min(steps - Index(tile) * ROWS, Index(ROWS)) : 0;
#pragma unroll UNROLLED
        for (int row = 0; row < rows; ++row, record += call.members.count) {
            T entries[WIDTH + 1];
            tiles.read(tile, row, entries);
            window.eliminate(entries);
            if (is_infinite(entries[0])) pivots.infinite = 1;
#pragma unroll
            for (int j = 0; j < PARTS; ++j)
                record[j * steps * call.members.count] = j < WIDTH ? entries[j] : window.multipliers[j - WIDTH];
        }
        await_fetches();
        __syncthreads();
    }
    // Beside the last pivot, a NaN spreads to all unknowns and hides no zero.
    if (pivots.infinite && !call.template has_nonfinite<T>(GIVEN_ARRAYS, own.member, 0, 1))
        record[(steps - 1) * call.members.count] = not_a_number<T>();
}
