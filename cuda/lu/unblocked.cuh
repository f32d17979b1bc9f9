// LU a column at a time. It is slow, and serves rare members only.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"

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

// Overwrites L and U with inv(U) inv(L), as LAPACK's getri does: X U = I, then X L = inv(U), a column at a time.
template <int LANES, class T, class I>
__device__ void invert_factors(Team<LANES> team, Strided<T, I> a, int n, T* column) {
#pragma unroll 1
    for (int turn = 0; turn < 2 * n; ++turn) {
        const bool upper = turn < n;
        const int j = upper ? turn : 2 * n - 1 - turn;
        each_index(team, 0, n, [&](int i) { column[i] = a(i, j); });
        const Divisor<T> divisor(upper ? column[j] : T(1));
        each_index(team, 0, upper ? j + 1 : n, [&](int i) {
            T sum = either(upper || i > j, T(i == j), column[i]);
#pragma unroll 4
            for (int k = upper ? i : j + 1; k < (upper ? j : n); ++k) sum = minus_product(sum, a(i, k), column[k]);
            a(i, j) = divisor.divide(sum);
        });
    }
}
