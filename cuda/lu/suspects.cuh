// Finds the pivots that may be nothing but rounding error, or that have left the range.
// The tests and their margins are the CPU's, and pyx/lu/suspects.pxi gives their reasons.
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
    static constexpr R UNEVEN = SINGLE ? 64 : 2048;  // times n: a ratio that could hide an error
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

template <class R> __device__ R tiny_beside(R size, int n) {
    return size * (Margins<R>::SLACK * Margins<R>::EPSILON * (n <= SURE_SIZE ? 256 * n : 512));
}

template <class R> __device__ R small_beside(R column, int n) {
    return tiny_beside(column, n) * (sizeof(R) == 8 && n <= SURE_SIZE ? 256 : 1);
}

// No pivot is suspect unless this holds for one, or for bounds on all: the least pivot, and the largest of the others.
template <class R> __device__ bool may_be_suspect(R pivot, R column, R least_safe, int n) {
    return pivot <= fmax(small_beside(column, n), least_safe);
}

// Of one pivot, or of any in a matrix.
template <class R>
struct Signs {
    static constexpr unsigned BY_COLUMN = 1, BY_ROW = 2;            // it is tiny beside that
    static constexpr unsigned UNEVEN_COLUMNS = 4, UNEVEN_ROWS = 8;  // its own differs much from an earlier one
    static constexpr unsigned UNSAFE = 16;                          // it is below the least safe pivot, or infinite
    unsigned bits = 0;

    __device__ Signs operator|(Signs other) const { return {bits | other.bits}; }
    __device__ bool has(unsigned sign) const { return bits & sign; }
    __device__ bool suspect_in(Signs whole) const {
        const bool columns = whole.has(UNEVEN_COLUMNS), rows = whole.has(UNEVEN_ROWS);
        if (sizeof(R) == 8 && whole.has(BY_COLUMN) && columns && rows) return true;
        return has(UNSAFE) || (has(BY_COLUMN) && (has(BY_ROW) || columns)) || (has(BY_ROW) && rows);
    }
    __device__ bool may_have_suspect() const { return suspect_in(*this); }
};

template <int LANES, class R> __device__ Signs<R> joined(Team<LANES> team, Signs<R> own) {
    return team.reduce(own, [](auto s, auto t) { return s | t; });
}

// Over the steps j before pivot k.
template <class R>
struct Terms {
    R column = 0;    // the sum of |u_jk|
    R row = 0;       // of |l_kj| |u_jj|
    R products = 0;  // of |l_kj| |u_jk|
    R excess = 0;    // the most by which a |u_jk| exceeds UNEVEN n |u_jj|

    __device__ void add(R lower, R upper, R pivot, int n) {
        column += upper, row = fma(lower, pivot, row), products = fma(lower, upper, products);
        excess = fmax(fma(-Margins<R>::UNEVEN * n, pivot, upper), excess);
    }
    __device__ Terms operator+(Terms t) const {
        return {column + t.column, row + t.row, products + t.products, fmax(excess, t.excess)};
    }
    __device__ R row_size() const { return fma(row, R(0.25), products); }
    __device__ bool dwarf(R pivot, int n) const { return pivot < tiny_beside(fmin(column, row_size()), n); }

    __device__ Signs<R> signs(R pivot, R least_safe, int n) const {
        using S = Signs<R>;
        const unsigned unsafe = pivot < least_safe || isinf(pivot) ? S::UNSAFE : 0;
        if (n > SURE_SIZE) return {unsafe | dwarf(pivot, n) * (S::BY_COLUMN | S::BY_ROW)};
        const bool by_column = pivot < tiny_beside(column, n), by_row = pivot < tiny_beside(row_size(), n);
        const R limit = Margins<R>::UNEVEN * n * (pivot + products);
        const bool uneven_columns = excess > 0 || row > limit;
        const bool uneven_rows = column > limit && pivot < small_beside(column, n);
        return {
            unsafe | by_column * S::BY_COLUMN | by_row * S::BY_ROW | uneven_columns * S::UNEVEN_COLUMNS |
            uneven_rows * S::UNEVEN_ROWS
        };
    }
};

// Over every `step`th j from `first` on.
template <class T, class I>
__device__ Terms<Real<T>> terms_of(Strided<T, I> a, int n, int k, int first = 0, int step = 1) {
    Terms<Real<T>> terms;
#pragma unroll(sizeof(I) == sizeof(int) ? 1 : 4)
    for (int j = first; j < k; j += step) terms.add(pivot_size(a(k, j)), pivot_size(a(j, k)), pivot_size(a(j, j)), n);
    return terms;
}

template <class T, class I>
__device__ Signs<Real<T>> signs_at(Strided<T, I> a, int n, int k, Real<T> least_safe) {
    return terms_of(a, n, k).signs(pivot_size(a(k, k)), least_safe, n);
}

template <int LANES, class T, class I>
__device__ Signs<Real<T>> all_signs(Team<LANES> team, Strided<T, I> a, int n, Real<T> least_safe) {
    Signs<Real<T>> signs;
#pragma unroll 1
    for (int k = team.rank(); k < n; k += team.size()) signs = signs | signs_at(a, n, k, least_safe);
    return joined(team, signs);
}

template <int LANES, class T, class I>
__device__ int steps_before_infinity(Team<LANES> team, Strided<T, I> a, int n) {
    const int found = team.first(n, [&](int k) { return is_infinite(a(k, k)); });
    return found ? found - 1 : n;
}

// For a finite matrix. A pivot that overflowed has the reciprocal 0, which would make the results finite and wrong.
// So it becomes NaN, as do those after it. A determinant may overflow with it.
template <int LANES, class T, class I>
__device__ void mark_overflow(Team<LANES> team, Strided<T, I> a, int n, bool for_det) {
    const int first = steps_before_infinity(team, a, n) + for_det;
    team.sync();
    each_index(team, min(first, n), n, [&](int k) { a(k, k) = not_a_number<T>(); });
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
    // Beyond SURE_SIZE, a pivot's own signs decide.
    const auto whole = n <= SURE_SIZE ? all_signs(team, a, n, least_safe) : Signs<Real<T>>{};
#pragma unroll 1
    for (int start = 0, estimates = 0;; ++estimates) {
        bool unclearable = false;
        const int found = team.first(n - start, [&](int i) {
            const bool suspect = signs_at(a, n, start + i, least_safe).suspect_in(whole);
            unclearable |= suspect && !(pivot_size(a(start + i, start + i)) > least_estimated);
            return suspect;
        });
        if (!found) return false;
        if (team.any(unclearable) || estimates == MOST_ESTIMATES) return true;
        start += found;
        if (!exceeds_its_error(team, a, start - 1, room, reinterpret_cast<Real<T>*>(room + n))) return true;
    }
}
