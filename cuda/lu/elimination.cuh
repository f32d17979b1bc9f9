// LU by a team, on a tile. As many columns as fit, and usually all, are factored in registers.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "lu/slab.cuh"
#include "triangular/blocked.cuh"

// What becomes of the rows, which count from 0.
struct Pivoting {
    bool keeps_swaps;
    int* swaps;
    int* positions;  // where each row went
};

// Factors a panel of Shape::COLS columns for each warp, and leaves each warp with the `position` of its lanes' rows.
// The warps lead in turn, and those to the right follow a vector behind. Calls record(step, row) with each swap.
// All threads ask wants_lower() once U is in the tile.
template <class Shape, class T, class Record, class Ask>
__device__ __forceinline__ void factor_panel(
    Team<Shape::LANES> team, Tile<T> panel, int rows, int cols, bool pivot, unsigned (&position)[Shape::ROWS],
    char* room, Record record, Ask wants_lower
) {
    using S = Slab<T, Shape>;
    constexpr int ROWS = S::ROWS, LENGTH = S::LENGTH, COLS = Shape::COLS;
    const int first = team.warp() * COLS, steps = min(rows, cols), busy_warps = (cols + COLS - 1) / COLS;
    const auto meet = [=](int step) {
        asm volatile("bar.sync 1, %0;" ::"r"((busy_warps - step / COLS) * WARP) : "memory");
    };
    const bool is_busy = !team.IS_BLOCK || busy_warps == team.warps() || team.warp() < busy_warps;
    Vector<T> held[ROWS][S::VECTORS] = {};  // or what is not loaded would keep its registers from the kernel's start
    S slab{team, panel.from(0, first), rows, cols % COLS ? cols - first : COLS, room, held, position};
    if (is_busy) {
        slab.load();
#pragma unroll 1
        for (int step = 0; step < min(first, steps); step += LENGTH) {
            meet(step);
            slab.follow(step, steps);
        }
        if (first && first < steps) slab.take_positions(first);
#pragma unroll
        for (int column = 0; column < COLS; ++column) {
            const int k = first + column;
            if ((steps % COLS || steps < cols) && k >= steps) break;
            const int chosen = slab.eliminate(k, column, pivot);
            record(k, chosen);
            if (team.IS_BLOCK && (column % LENGTH == LENGTH - 1 || (steps % LENGTH && k == steps - 1))) {
                const bool is_last = column == COLS - 1 || k == steps - 1;
#pragma unroll
                for (int r = 0; r < ROWS; ++r) slab.hand_over(k & -LENGTH, is_last, r, held[r][column / LENGTH]);
                meet(k);
            }
        }
    }
    team.sync();
    if (team.IS_BLOCK) slab.take_positions(0);
#pragma unroll
    for (unsigned& own : position) own &= ~RETIRED;
    if (wants_lower() && is_busy) slab.store_multipliers(first, steps);
}

// Calls visit(r, row) for each of a lane's rows.
template <class Shape, class Visit>
__device__ __forceinline__ void each_row(Team<Shape::LANES> team, int rows, Visit visit) {
#pragma unroll
    for (int r = 0; r < Shape::ROWS; ++r)
        if ((r + 1) * team.WIDTH <= rows || r * team.WIDTH + team.lane() < rows) visit(r, r * team.WIDTH + team.lane());
}

// A warp moves the items of one column to their rows' positions.
template <class Shape, class Item>
__device__ __forceinline__ void move_rows(
    Team<Shape::LANES> team, int rows, const unsigned (&position)[Shape::ROWS], Item* column, int pitch
) {
    Item moved[Shape::ROWS] = {};
    each_row<Shape>(team, rows, [&](int r, int i) { moved[r] = column[i * pitch]; });
    __syncwarp();
    each_row<Shape>(team, rows, [&](int r, int) { column[position[r] * pitch] = moved[r]; });
}

template <class Shape> constexpr int PANEL_COLS = Shape::COLS * (Shape::LANES > WARP ? Shape::LANES / WARP : 1);

// Overwrites `a` with L and U. `room` is for a block's Handovers.
template <class Shape, class T, class Ask>
__device__ __forceinline__ void factor(
    Team<Shape::LANES> team, Tile<T> a, int m, int n, bool pivot, Pivoting pivoting, char* room, Ask wants_lower
) {
    constexpr int COLS = PANEL_COLS<Shape>, LENGTH = Vector<T>::LENGTH;
    const bool is_one_panel = n && n <= COLS;
    int* const rows = pivoting.positions;  // between panels, the inverse: where each row came from
    if (!is_one_panel) team.each(m, [&](int i) { rows[i] = i; });
#pragma unroll 1
    for (int first = 0; first < min(m, n); first += COLS) {
        const int cols = n % COLS ? min(n - first, COLS) : COLS, steps = m < n ? min(m - first, cols) : cols;
        const Tile<T> panel = a.from(first, first);
        unsigned position[Shape::ROWS] = {};
        const auto record = [&](int step, int row) {
            if (pivoting.keeps_swaps && team.lane() == 0) pivoting.swaps[first + step] = first + row;
        };
        factor_panel<Shape>(team, panel, m - first, cols, pivot, position, room, record, wants_lower);
        if (is_one_panel) {
            if (team.warp() == 0) each_row<Shape>(team, m, [&](int r, int i) { rows[i] = position[r]; });
            break;
        }
        if (team.warp() == 0) move_rows<Shape>(team, m - first, position, rows + first, 1);
#pragma unroll 1
        for (int j = team.warp() * LENGTH; j < n; j += team.warps() * LENGTH)
            if (j < first || j >= first + COLS)
                move_rows<Shape>(team, m - first, position, &a.vector(first, j), a.pitch / LENGTH);
        team.sync();
        const int next = first + COLS;
        if (next < n) sweep<true, T>(team, panel, m - first, steps, false, nullptr, a.from(first, next), n - next);
    }
    if (!is_one_panel) {
        team.sync();
        int origin[Shape::ROWS] = {};
        if (team.warp() == 0) each_row<Shape>(team, m, [&](int r, int i) { origin[r] = rows[i]; });
        __syncwarp();
        if (team.warp() == 0) each_row<Shape>(team, m, [&](int r, int i) { rows[origin[r]] = i; });
    }
    team.sync();
}
