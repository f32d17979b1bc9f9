// Matrices of any size, in any memory, for the slow code that serves rare members.
// The team is a whole warp or a block. Every routine ends with a barrier.
#pragma once
#include "common/index.cuh"
#include "common/team.cuh"

// Strides count bytes. `I` is int for shared memory, which saves registers.
template <class E, class I = Index>
struct Strided {
    char* origin;
    I row, col;

    __device__ E& operator()(int i, int j) const { return at<E>(origin, i * row + j * col); }
    __device__ Strided from(int i, int j) const { return {origin + (i * row + j * col), row, col}; }
    __device__ Strided transposed() const { return {origin, col, row}; }
    __device__ bool runs_down() const { return abs(row) < abs(col) || col == 0; }
};

// Calls visit(i, j) for each element, with neighbouring lanes on neighbours in `a`.
template <int LANES, class Matrix, class Visit>
__device__ void each_index(Team<LANES> team, Matrix a, int rows, int cols, Visit visit) {
    const bool down = a.runs_down();
#pragma unroll 1
    for (int far = team.warp(); far < (down ? cols : rows); far += team.warps())
#pragma unroll 1
        for (int near = team.lane(); near < (down ? rows : cols); near += WARP)
            visit(down ? near : far, down ? far : near);
    team.sync();
}

// Calls visit(i) for i from `first` to `stop`.
template <int LANES, class Visit> __device__ void each_index(Team<LANES> team, int first, int stop, Visit visit) {
#pragma unroll 1
    for (int i = first + team.rank(); i < stop; i += team.size()) visit(i);
    team.sync();
}

template <int LANES, class Matrix> __device__ void swap_rows(Team<LANES> team, Matrix a, int cols, int i, int other) {
    each_index(team, 0, other == i ? 0 : cols, [&](int j) {
        const auto displaced = a(i, j);
        a(i, j) = a(other, j);
        a(other, j) = displaced;
    });
}

// target(i, j) = combine(target(i, j), left(i, 0), top(0, j)), where the last two may trade places.
template <int LANES, class E, class I, class Left, class Combine>
__device__ void rank_one_update(
    Team<LANES> team, Strided<E, I> target, Left left, Strided<E, I> top, int rows, int cols, Combine combine
) {
    constexpr int IN_FLIGHT = sizeof(I) == sizeof(int) ? 1 : 4;  // loads from global memory must overlap
    const bool down = target.runs_down();
    const int nears = down ? rows : cols, fars = down ? cols : rows;
    if (down) target = target.transposed();
#pragma unroll 1
    for (int near = team.lane(); near < nears; near += WARP) {
        const E held = down ? left(near, 0) : top(0, near);
#pragma unroll 1
        for (int first = team.warp() * IN_FLIGHT; first < fars; first += team.warps() * IN_FLIGHT) {
            E updated[IN_FLIGHT];
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn) {
                const int far = first + turn;
                if (far < fars) updated[turn] = combine(target(far, near), down ? top(0, far) : left(far, 0), held);
            }
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn)
                if (first + turn < fars) target(first + turn, near) = updated[turn];
        }
    }
    team.sync();
}
