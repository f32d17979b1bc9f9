// Finds the pivots that may be nothing but rounding error, or that an underflow may have changed.
// The tests and their margins are the CPU's.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"

constexpr int SURE_SIZE = 32;  // up to here, at least 999 in 1,000 singular matrices must be found

template <class R>
struct Margins {
    static constexpr bool SINGLE = sizeof(R) == 4;
    static constexpr R EPSILON = SINGLE ? 0x1p-23 : 0x1p-52, LEAST_NORMAL = SINGLE ? 0x1p-126 : 0x1p-1022;
    static constexpr R SLACK = SINGLE ? 1 : 1024;  // double precision can afford wider margins
    static constexpr R MARGIN = SINGLE ? 8 : 512;  // by which a pivot must exceed the estimate of its error
    static constexpr R UNDERFLOW = SINGLE ? 0x1p-95 : 0x1p-767;  // a ratio that spans 3/4 of the exponent's bias
};

// A smaller pivot than this comes from a row whose multipliers may have underflowed, or is subnormal or zero.
template <class R> __device__ R least_safe_pivot(R largest) {
    return fmax(largest * Margins<R>::UNDERFLOW, Margins<R>::LEAST_NORMAL);
}

template <int LANES, class T, class I> __device__ Real<T> least_safe_pivot(Team<LANES> team, Strided<T, I> a, int n) {
    Real<T> largest = 0;
#pragma unroll 1
    for (int k = team.rank(); k < n; k += team.size()) largest = fmax(largest, pivot_size(a(k, k)));
    return least_safe_pivot(team.reduce(largest, [](auto x, auto y) { return fmax(x, y); }));
}

// Sums over the steps j before pivot k.
template <class R>
struct Terms {
    R products = 0;  // |l_kj| (|u_jk| + |u_jj| / 4)
    R column = 0;    // |u_jk|

    __device__ void add(R lower, R upper, R pivot) {
        products = fma(lower, fma(pivot, R(0.25), upper), products), column += upper;
    }
    __device__ Terms operator+(Terms t) const { return {products + t.products, column + t.column}; }

    // A pivot that is not safe, or is tiny beside the products that were subtracted from it. In a sparse matrix those
    // may themselves be rounding error, so one that is tiny beside both its row and its column counts too.
    __device__ bool suspect(R pivot, R least_safe, int n) const {
        using M = Margins<R>;
        const R tolerance = M::SLACK * M::EPSILON * (n <= SURE_SIZE ? 256 * n : 512);
        return pivot < fmax(fmin(column, products) * tolerance, least_safe);
    }
};

// Over every `step`th j from `first` on.
template <class T, class I> __device__ Terms<Real<T>> terms_of(Strided<T, I> a, int k, int first = 0, int step = 1) {
    Terms<Real<T>> terms;
#pragma unroll(sizeof(I) == sizeof(int) ? 1 : 4)
    for (int j = first; j < k; j += step) terms.add(pivot_size(a(k, j)), pivot_size(a(j, k)), pivot_size(a(j, j)));
    return terms;
}

// x[k] = 1, and the first k rows of U x are 0, for the upper triangle U of `a`. `peaks` gets each row's largest term.
template <int LANES, class T, class I>
__device__ void find_null_vector(Team<LANES> team, Strided<T, I> a, int k, bool unit, T* x, Real<T>* peaks) {
    using R = Real<T>;
    each_index(team, 0, k + 1, [&](int i) { x[i] = T(i == k), peaks[i] = 0; });
#pragma unroll 1
    for (int j = k; j >= 0; --j) {
        const T diagonal = unit ? T(1) : a(j, j), solved = j == k ? T(1) : Divisor<T>(diagonal).divide(x[j]);
        team.sync();
        each_index(team, 0, j + 1, [&](int i) {
            const T element = i == j ? diagonal : a(i, j);
            x[i] = i == j ? solved : minus_product(x[i], element, solved);
            const R term = (pivot_size(element) + Margins<R>::LEAST_NORMAL) * pivot_size(solved);
            peaks[i] = larger_or_nan(peaks[i], term);
        });
    }
}

// Rounding changes pivot k by y E x, where x and y are the null vectors of U and L, and |E| is about eps |L| |U|.
template <int LANES, class T, class I>
__device__ bool exceeds_its_error(Team<LANES> team, Strided<T, I> a, int k, T* x, Real<T>* peaks) {
    using R = Real<T>;
#pragma unroll 1
    for (int lower = 0; lower < 2; ++lower)
        find_null_vector(team, lower ? a.transposed() : a, k, lower, x, peaks + lower * (k + 1));
    R error = 0;
    each_index(team, 0, k + 1, [&](int i) { error = fma(peaks[i], peaks[k + 1 + i], error); });
    error = team.reduce(error, [](R left, R right) { return left + right; });
    return pivot_size(a(k, k)) * (1 / (Margins<R>::MARGIN * Margins<R>::EPSILON)) > error;
}

// Whether there is a suspect that an estimate of its error does not clear. `room` holds n elements and 2 n reals.
template <int LANES, class T, class I> __device__ bool in_doubt(Team<LANES> team, Strided<T, I> a, int n, T* room) {
    using M = Margins<Real<T>>;
    constexpr int MOST_ESTIMATES = 40;  // more would cost what the exact test does
    const Real<T> least_safe = least_safe_pivot(team, a, n);
    const Real<T> least_estimated = fmax(least_safe, M::LEAST_NORMAL / (M::EPSILON * M::EPSILON));
#pragma unroll 1
    for (int start = 0, estimates = 0;; ++estimates) {
        bool unclearable = false;
        const int found = team.first(n - start, [&](int i) {
            const Terms<Real<T>> terms = terms_of(a, start + i);
            const Real<T> pivot = pivot_size(a(start + i, start + i));
            const bool suspect = terms.suspect(pivot, least_safe, n);
            unclearable |= suspect && !(pivot > least_estimated);
            return suspect;
        });
        if (!found) return false;
        if (team.any(unclearable) || estimates == MOST_ESTIMATES) return true;
        start += found;
        if (!exceeds_its_error(team, a, start - 1, room, reinterpret_cast<Real<T>*>(room + n))) return true;
    }
}
