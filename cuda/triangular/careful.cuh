// Substitution a column at a time, for the rare members that a library cannot be trusted with.
#pragma once
#include "common/divisor.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/staged.cuh"

// Whether a number and its reciprocal are normal, with room to spare.
template <class T> __device__ bool is_moderate(T x) {
    constexpr Real<T> LEAST = sizeof(Real<T>) == 4 ? 0x1p-123 : 0x1p-1019;
    return !is_nan(x) && LEAST < larger_part(x) && larger_part(x) < 1 / LEAST;
}

// Reports a zero on a given diagonal, and looks for extreme elements on it.
struct InspectDiagonal : Call {
    template <int LANES, class T, int AXES> __device__ void run(Team<LANES> team, const Staged<T, AXES>& staged) const {
        const Strided<T> a = staged.original();
        const int zero = team.first(unit ? 0 : n, [&](int i) { return is_zero(a(i, i)); });
        const bool extreme = team.first(unit || zero ? 0 : n, [&](int i) { return !is_moderate(a(i, i)); });
        if (team.rank() == 0) staged.status().info = zero, staged.status().extreme_pivot = extreme;
        staged.member.report(zero, team.rank(), team.size());
    }
};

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

// Calls solve(x, cols) with B, or the identity, in the working copy of X. It is conjugated as the library's was.
template <class T, int AXES, class Solve>
__device__ void solve_again(Team<MAX_THREADS> team, const Staged<T, AXES>& staged, Solve solve) {
    constexpr Index MOST_COLUMNS = 1 << 20;
    const Geometry<AXES>& geometry = staged.member.geometry;
    const Call& call = staged.member.call;
    char* const rhs = call.b == ABSENT ? nullptr : staged.member.start(call.b);
    Strided<T> x = staged.solved();
#pragma unroll 1
    for (Index first = 0; first < geometry.columns.count; first += MOST_COLUMNS, x = x.from(0, MOST_COLUMNS)) {
        const int cols = min(geometry.columns.count - first, MOST_COLUMNS);
        each_index(team, x, call.n, cols, [&](int i, int j) {
            T value = T(i == first + j);
            if (rhs) value = at<T>(rhs, i * geometry.rows[call.b] + geometry.columns.offset(0, first + j));
            x(i, j) = call.conjugate ? conjugate(value) : value;
        });
        solve(x, cols);
    }
}
