// A narrow system, with one right-hand side, to each thread of a block's first warp. Its other warps copy the next tile
// of rows into shared memory, and the last one's solution out, along whichever axis lies together in each array.
//
// U is never stored. On the way down, a thread saves only its window at the start of each tile. On the way up, it
// eliminates each tile again from there, and substitutes. That moves 9 numbers for a tridiagonal row in place of 13.
#include "banded/systems.cuh"
#include "common/async.cuh"
#include "common/divisor.cuh"
#include "common/team.cuh"

constexpr int PITCH = WARP + 1;  // so that neither way of copying has a bank conflict

// The rows that elimination has yet to finish, from the pivot's column on, each followed by its right-hand side.
template <class T, int LOWER, int WIDTH>
struct Window {
    T rows[LOWER + 1][WIDTH + 1];

    // It starts in an identity matrix above the system, so that the first steps are like all others.
    __device__ Window() {
#pragma unroll
        for (int i = 0; i < LOWER; ++i)
#pragma unroll
            for (int j = 0; j <= WIDTH; ++j) rows[i][j] = T(i == j);
    }

    // Takes the next row of the system, and leaves in its place the row of U that lies LOWER above it.
    __device__ void eliminate(T (&row)[WIDTH + 1]) {
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) rows[LOWER][j] = row[j];
        int chosen = 0;
        Real<T> largest = pivot_size(rows[0][0]);
#pragma unroll
        for (int i = 1; i <= LOWER; ++i)
            if (pivot_size(rows[i][0]) > largest) largest = pivot_size(rows[i][0]), chosen = i;
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) {
            row[j] = rows[0][j];
#pragma unroll
            for (int i = 1; i <= LOWER; ++i) {
                row[j] = either(i == chosen, rows[i][j], row[j]);
                rows[i][j] = either(i == chosen, rows[0][j], rows[i][j]);
            }
        }
        const Divisor<T> pivot(row[0]);
#pragma unroll
        for (int i = 1; i <= LOWER; ++i) {
            const T multiplier = pivot.divide(rows[i][0]);
#pragma unroll
            for (int j = 1; j <= WIDTH; ++j) rows[i - 1][j - (j < WIDTH)] = minus_product(rows[i][j], multiplier, row[j]);
            rows[i - 1][WIDTH - 1] = T(0);
        }
    }

    __device__ void exchange(bool saving, T* checkpoint) {
#pragma unroll
        for (int i = 0; i < LOWER; ++i)
#pragma unroll
            for (int j = 0; j < WIDTH; ++j) {
                T &saved = checkpoint[(i * WIDTH + j) * WARP], &own = rows[i][j + (j == WIDTH - 1)];
                if (saving) saved = own;
                else own = saved;
            }
    }
};

// Calls visit(row, system, address) for this thread's share of ROWS rows of the warp's systems.
template <int ROWS, int COPIERS, class Visit>
__device__ void each_element(char* const* starts, bool along_rows, Index step, Index first, Visit visit) {
    const int copier = threadIdx.x - WARP;
    if (along_rows) {
        const int row = copier % ROWS;
#pragma unroll
        for (int system = copier / ROWS, turn = 0; turn * COPIERS < ROWS * WARP; ++turn, system += COPIERS / ROWS)
            if (system < WARP) visit(row, system, starts[system] + (first + row) * step);
    } else {
        char* const start = starts[copier % WARP] + first * step;
#pragma unroll
        for (int row = copier / WARP, turn = 0; turn * COPIERS < ROWS * WARP; ++turn, row += COPIERS / WARP)
            if (row < ROWS) visit(row, copier % WARP, start + row * step);
    }
}

template <class T, int LOWER, int UPPER, int ROWS, int THREADS, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(THREADS) void per_thread(GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, SYSTEM_ARRAYS) {
    // A tile has a plane for each diagonal, one for B and one for X. The last tile takes LOWER more steps.
    constexpr int WIDTH = LOWER + UPPER + 1, PLANES = WIDTH + 2, PLANE = (ROWS + LOWER) * PITCH, COPIERS = THREADS - WARP;
    extern __shared__ __align__(16) char shared[];
    char** const starts = reinterpret_cast<char**>(shared);
    T* const buffers = reinterpret_cast<T*>(starts + PLANES * WARP);

    const int n = call.n, tiles = (Index(n) + ROWS - 1) / ROWS, last = tiles - 1, lane = threadIdx.x % WARP;
    const Index columns = max(call.columns.count, Index(1)), first_system = Index(blockIdx.x) * WARP;
    const int systems = min(call.members.count * columns - first_system, Index(WARP));
    const Index system = first_system + min(lane, systems - 1);
    const Index member = columns > 1 ? system / columns : system, column = system - member * columns;
    const bool has_rhs = call.columns.count, computes = threadIdx.x < WARP;

    for (int plane = threadIdx.x / WARP; plane < PLANES; plane += THREADS / WARP)
        starts[plane * WARP + lane] = plane == WIDTH ? b + call.column_of(RHS, member, column)
            : plane > WIDTH ? x + call.column_of(SOLUTION, member, column)
            : (plane < LOWER ? below : plane > LOWER ? above : main) + call.start_of(plane - LOWER, member);
    __syncthreads();

    const auto copy = [&](int plane, Index first, auto visit) {
        const Index step = call.steps[plane < WIDTH ? call.array_of(plane - LOWER) : RHS + plane - WIDTH];
        char* const* lines = starts + plane * WARP;
        const bool along_rows = abs(step) < abs(lines[1] - lines[0]) || lines[1] == lines[0];
        each_element<ROWS, COPIERS>(lines, along_rows, step, first, visit);
    };
    const auto tile_at = [&](int tile) { return buffers + tile % 2 * PLANES * PLANE; };
    const auto fetch_tile = [&](int tile) {
        const Index first = Index(tile) * ROWS;
#pragma unroll
        for (int plane = 0; plane <= WIDTH; ++plane)
            copy(plane, first, [&](int row, int system, char* source) {
                T* const target = tile_at(tile) + plane * PLANE + row * PITCH + system;
                if (plane < WIDTH ? call.holds(first + row, plane - LOWER) : has_rhs && first + row < n) fetch(target, source);
                else *target = T(0);
            });
    };
    // A tile's steps solve for the rows that lie LOWER above its own.
    const auto store_tile = [&](int tile) {
#pragma unroll 1
        for (int part = 0; part <= (LOWER && tile == last ? ROWS : 0); part += ROWS) {
            const Index first = Index(tile) * ROWS + part - LOWER;
            copy(WIDTH + 1, first, [&](int row, int system, char* target) {
                if (has_rhs && system < systems && 0 <= first + row && first + row < n)
                    at<T>(target) = tile_at(tile)[(WIDTH + 1) * PLANE + (part + row) * PITCH + system];
            });
        }
    };

    if (!computes) {
        if (tiles) fetch_tile(0);
        // The last two tiles are still there for the way up.
#pragma unroll 1
        for (int turn = 0; turn <= 2 * last; ++turn) {
            await_fetches();
            __syncthreads();
            const int tile = turn < last ? turn : 2 * last - turn;
            if (turn != last && (turn < last || tile > 0)) fetch_tile(turn < last ? tile + 1 : tile - 1);
            if (turn > last) store_tile(tile + 1);
        }
        __syncthreads();
        if (tiles) store_tile(0);
        return;
    }

    constexpr int SAVED = LOWER * WIDTH * WARP;
    T* const checkpoints = lane
        + (scratch ? reinterpret_cast<T*>(scratch) + Index(blockIdx.x) * last * SAVED : buffers + 2 * PLANES * PLANE);
    Window<T, LOWER, WIDTH> window;
    int info = 0;
    const auto step = [&](int tile, int row, bool keeps) {
        T* const place = tile_at(tile) + row * PITCH + lane;
        T entries[WIDTH + 1];
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) entries[j] = row < ROWS ? place[j * PLANE] : T(0);
        window.eliminate(entries);
        if (is_zero(entries[0]) && !info) info = tile * ROWS + row - LOWER + 1;
#pragma unroll
        for (int j = 0; keeps && j <= WIDTH; ++j) place[j * PLANE] = entries[j];
    };
    T solved[WIDTH] = {};  // the newest first
    const auto substitute = [&](int tile, int row) {
        T* const place = tile_at(tile) + row * PITCH + lane;
        T sum = place[WIDTH * PLANE];
#pragma unroll
        for (int j = WIDTH - 1; j > 0; --j) {
            solved[j] = solved[j - 1];
            sum = minus_product(sum, place[j * PLANE], solved[j]);
        }
        solved[0] = Divisor<T>(place[0]).divide(sum);
        place[(WIDTH + 1) * PLANE] = either(info, not_a_number<T>(), solved[0]);
    };
    constexpr int UNROLLED = WIDTH <= 3 ? 4 : 1;
#pragma unroll 1
    for (int tile = 0; tile < last; ++tile) {
        window.exchange(true, checkpoints + Index(tile) * SAVED);
        __syncthreads();
#pragma unroll UNROLLED
        for (int row = 0; row < ROWS; ++row) step(tile, row, false);
    }
#pragma unroll 1
    for (int tile = last; tile >= 0; --tile) {
        const int steps = tile == last ? n - tile * ROWS + LOWER : ROWS;
        __syncthreads();
#pragma unroll UNROLLED
        for (int row = 0; row < steps; ++row) step(tile, row, true);
        if (tile) window.exchange(false, checkpoints + Index(tile - 1) * SAVED);
#pragma unroll UNROLLED
        for (int row = steps - 1; row >= 0; --row) substitute(tile, row);
    }
    __syncthreads();
    if (lane < systems) call.report(infos, failed, member, info, column, columns);
}
