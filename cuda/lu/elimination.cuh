// Blocked LU by a team, on a tile. A panel of 8 columns is factored in registers, a row per thread.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "triangular/blocked.cuh"

// Sizes are not negative, so their bits order as they do, with NaN on top.
struct Bits {
    unsigned high, low;
    Bits() = default;
    __device__ explicit Bits(float size) : high(__float_as_uint(size) & 0x7fffffff), low(0) {}
    __device__ explicit Bits(double size) : high(__double2hiint(size) & 0x7fffffff), low(__double2loint(size)) {}
};

// The lane of the largest candidate, and among equals the one with the lowest position.
template <int LANES> __device__ int elect(Team<LANES> team, bool candidate, Bits size, int position) {
    const unsigned key = candidate ? size.high + 1 : 0;
    bool leads = key == team.largest_in_lanes(key);
    unsigned leaders = __ballot_sync(ALL_LANES, leads);
    if (__popc(leaders) > WARP / team.WIDTH) {  // the high word nearly always decides
        const unsigned low = team.largest_in_lanes(leads ? size.low : 0);
        leads = leads && size.low == low;
        const unsigned earliest = team.largest_in_lanes(leads ? ~position : 0);
        leaders = __ballot_sync(ALL_LANES, leads && unsigned(~position) == earliest);
    }
    return __ffs(leaders >> (threadIdx.x % WARP - team.lane())) - 1;
}

// A warp's best row, as it shows it to the other warps of a block.
template <class T>
struct Offer {
    Strip<T> row;
    Bits size;
    int position, candidate;
};

// Tells every thread the pivot row from column `t` on, and returns that row's position.
template <class T, int LANES>
__device__ __forceinline__ int share_pivot_row(
    Team<LANES> team, int busy_warps, int t, bool candidate, int position, Strip<T>& row, Strip<T>& pivot_row
) {
    const Bits size(pivot_size(row[t]));
    const int winner = elect(team, candidate, size, position);
    if (!team.IS_BLOCK || busy_warps == 1) {
#pragma unroll
        for (int j = 0; j < PANEL; ++j)
            if (j >= t) pivot_row[j] = team.from_lane(row[j], winner);
        return team.from_lane(position, winner);
    }
    // Steps use the two halves of the mailbox in turn, so one barrier a step is enough. Idle warps stay out of it.
    Offer<T>* offers = reinterpret_cast<Offer<T>*>(team.mailbox) + t % 2 * team.warps();
    if (team.lane() == winner) offers[team.warp()] = {row, size, position, candidate};
    asm volatile("bar.sync 1, %0;" ::"r"(busy_warps * WARP) : "memory");
    const Offer<T>& seen = offers[min(team.lane(), busy_warps - 1)];
    const Offer<T>& best = offers[elect(team, team.lane() < busy_warps && seen.candidate, seen.size, seen.position)];
    pivot_row = best.row;
    return best.position;
}

// Rows are renamed while they are in registers, and move once, when they are written back.
template <class T, int LANES>
__device__ void factor_panel(Team<LANES> team, Tile<T> panel, int rows, int steps, bool pivot, int first, int* swaps) {
    const int busy_warps = (rows + WARP - 1) / WARP;
    if (team.warp() >= busy_warps) return;
    int position = team.rank();
    const bool has_row = position < rows;
    Strip<T> row = panel.strip(min(position, rows - 1));
#pragma unroll
    for (int t = 0; t < PANEL; ++t) {
        if (t >= steps) break;
        Strip<T> pivot_row;
        const bool candidate = unsigned(position - t) < (pivot ? rows - t : 1);
        const int chosen = share_pivot_row(team, busy_warps, t, candidate, position, row, pivot_row);
        if (team.rank() == 0) swaps[first + t] = first + chosen;
        position = position == t ? chosen : position == chosen ? t : position;
        const T multiplier = Divisor<T>(pivot_row[t]).divide(row[t]);
        if (position > t) {
            row[t] = multiplier;
#pragma unroll
            for (int j = 0; j < PANEL; ++j)
                if (j > t) row[j] = minus_product(row[j], multiplier, pivot_row[j]);
        }
    }
    __syncwarp();
    if (has_row) panel.strip(position) = row;
}

// Overwrites `a` with L and U, and fills `swaps` with rows that count from 0. The team has a thread for every row
// and for every column.
template <class T, int LANES>
__device__ void factor(Team<LANES> team, Tile<T> a, int m, int n, bool pivot, int* swaps) {
#pragma unroll 1
    for (int first = 0; first < min(m, n); first += PANEL) {
        const int steps = min(min(m, n) - first, PANEL), next = first + PANEL, j = team.rank();
        factor_panel(team, a.from(first, first), m - first, steps, pivot, first, swaps);
        team.sync();
        if (j < n && (j < first || j >= next)) {
#pragma unroll 2
            for (int i = first; i < first + steps; ++i) {
                const int other = swaps[i];
                const T displaced = a(i, j);
                a(i, j) = a(other, j);
                a(other, j) = displaced;
            }
            if (j >= next) solve_block<true, T>(a.from(first, first), PANEL, false, nullptr, a.from(first, j));
        }
        team.sync();
        update(team, a.from(next, first), a.from(first, next), a.from(next, next), m - next, n - next);
        team.sync();
    }
}
