// LU and substitution a column at a time, at any size and in any memory. It is slow, and serves rare members only.
// The team is a whole warp or a block. Every routine ends with a barrier.
#pragma once
#include "divisor.cuh"
#include "team.cuh"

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

// The first i from `first` to `stop` with the largest size(i). NaN is larger than all.
template <int LANES, class Size> __device__ int index_of_largest(Team<LANES> team, int first, int stop, Size size) {
    using R = decltype(size(0));
    R largest = 0;
#pragma unroll 1
    for (int i = first + team.rank(); i < stop; i += team.size()) largest = larger_or_nan(largest, size(i));
    largest = team.reduce(largest, larger_or_nan<R>);
    const auto is_largest = [&](int i) { return size(first + i) == largest || is_nan(size(first + i)); };
    const int found = team.first(stop - first, is_largest);
    team.sync();
    return first + found - 1;
}

// The swaps count from `base`. On a row-major matrix it gives the bits of the fast kernels.
template <int LANES, class T, class I>
__device__ void factor_unblocked(Team<LANES> team, Strided<T, I> a, int m, int n, bool pivot, int* swaps, int base) {
#pragma unroll 1
    for (int k = 0; k < min(m, n); ++k) {
        const int chosen = pivot ? index_of_largest(team, k, m, [&](int i) { return pivot_size(a(i, k)); }) : k;
        if (team.rank() == 0) swaps[k] = chosen + base;
        swap_rows(team, a, n, k, chosen);
        const Divisor<T> divisor(a(k, k));
        each_index(team, k + 1, m, [&](int i) { a(i, k) = divisor.divide(a(i, k)); });
        const auto combine = [](T c, T lower, T upper) { return minus_product(c, lower, upper); };
        rank_one_update(team, a.from(k + 1, k + 1), a.from(k + 1, k), a.from(k, k + 1), m - k - 1, n - k - 1, combine);
    }
}

// One sweep of substitution over `cols` columns of `x`.
template <int LANES, class T>
__device__ void sweep_unblocked(
    Team<LANES> team, Strided<T> a, int n, bool forward, bool divides, Strided<T> x, int cols
) {
#pragma unroll 1
    for (int done = 0; done < n; ++done) {
        const int k = forward ? done : n - 1 - done, rest = forward ? k + 1 : 0;
        if (divides) each_index(team, 0, cols, [&](int j) { x(k, j) = Divisor<T>(a(k, k)).divide(x(k, j)); });
        const auto combine = [](T c, T factor, T solved) { return minus_product(c, factor, solved); };
        rank_one_update(team, x.from(rest, 0), a.from(rest, k), x.from(k, 0), n - 1 - done, cols, combine);
    }
}
