// The SVD of a scaled, finite matrix with m >= n, by a team: A = U S W^T, where W is the conjugate of V.
//
// Reflectors make it bidiagonal. Then one thread takes each sweep of implicit QR (LAPACK's bdsqr) and records the
// rotations, and all apply those to their own rows. pyx/spectral/bidiagonal.pxd has the same method.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/rotations.cuh"

template <class R>
struct Turn {
    R cosine, sine;

    // Takes (f, g) to (r, 0). A pair whose squares underflow is negligible, and is left alone.
    __device__ static Turn of(R f, R g) {
        const R square = fma(f, f, g * g), least = power_of_two<R>(4 - EXPONENT_BIAS<R>);
        const R inverse = reciprocal_root(square);
        return {square > least ? f * inverse : 1, square > least ? g * inverse : 0};
    }

    template <class T> __device__ T along(T a, T b) const { return plus_multiple(b * sine, a, cosine); }
    template <class T> __device__ T across(T a, T b) const { return plus_multiple(b * cosine, a, -sine); }

    __device__ static R plus_multiple(R c, R a, R factor) { return fma(a, factor, c); }
    __device__ static Complex<R> plus_multiple(Complex<R> c, Complex<R> a, R factor) {
        return {fma(a.re, factor, c.re), fma(a.im, factor, c.im)};
    }
};

// The rows from `first` to `last` of a bidiagonal matrix.
struct Block {
    int first, last;
};

// 6 n reals, aligned as a T.
template <class T>
struct SvdScratch {
    using R = Real<T>;
    R *d, *e;
    Turn<R>* turns;  // n - 1 from the left, the `Block` that they belong to, and n - 1 from the right
    int n;

    __device__ SvdScratch(char* at, int n)
        : d(reinterpret_cast<R*>(at)), e(d + n), turns(reinterpret_cast<Turn<R>*>(e + n)), n(n) {}
    __device__ T* taus() const { return reinterpret_cast<T*>(turns); }  // until the sweeps start
    __device__ Block& block() const { return *reinterpret_cast<Block*>(turns + n - 1); }
};

// The singular value of [[first, beside], [0, last]] that is nearer to `last`. Those two are not negative.
template <class R> __device__ R wilkinson_shift(R first, R beside, R last) {
    const R square = beside * beside, total = first + last, gap = first - last;
    const R outer = fma(total, total, square), inner = fma(gap, gap, square);
    const R large = fma(outer, reciprocal_root(outer), inner * reciprocal_root(inner)) / 2;
    return fma(total, gap, square) < 0 ? large : first * last * rough_reciprocal(large);
}

// Sweeps the lowest block, down to row `last`, that has not split. If there is none, the `last` returned is 0.
// It splits where an element is within `slack` rounding errors of its neighbours.
template <class T> __device__ Block sweep(SvdScratch<T> scratch, int last, int slack, bool records) {
    using R = Real<T>;
    const R eps = power_of_two<R>(-FRACTION_BITS<R> - 1), floor = power_of_two<R>(1 - EXPONENT_BIAS<R> / 4);
    R *const d = scratch.d, *const e = scratch.e;
    R below = fabs(d[last]), least = 1, most = 0;
    int first = last;
#pragma unroll 1
    for (; first > 0; --first) {
        const R above = fabs(d[first - 1]), size = fabs(e[first - 1]);
        if (size > fma(slack * eps, above + below, floor)) least = fmin(least, above), most = fmax(most, fmax(below, size));
        else if (first == last) --last;
        else break;
        below = above;
    }
    if (!last) return {0, 0};
    // A shift cannot get past a zero on the diagonal, whereas one sweep without a shift splits the zero off.
    const bool unshifted = least < eps * fmax(most, below);
    const R shift = wilkinson_shift(fabs(d[last - 1]), e[last - 1], fabs(d[last]));
    R diagonal = d[first], beside = e[first], f = 0, g = 0;
    R x = unshifted ? diagonal : fma(-shift * rough_reciprocal(diagonal), shift, diagonal), y = beside;
#pragma unroll 1
    for (int k = first; k < last; ++k) {
        const R next = d[k + 1], next_beside = k + 1 < last ? e[k + 1] : 0;
        const Turn<R> right = Turn<R>::of(x, y);
        if (k) e[k - 1] = right.along(f, g);
        f = right.along(diagonal, beside), g = right.sine * next;
        const R above = unshifted ? 0 : right.across(diagonal, beside), under = right.cosine * next;
        const Turn<R> left = Turn<R>::of(f, g);
        d[k] = left.along(f, g);
        f = left.along(above, under), g = left.sine * next_beside;
        diagonal = left.across(above, under), beside = left.cosine * next_beside;
        x = unshifted ? under : f, y = unshifted ? next_beside : g;  // the former as in Demmel and Kahan's sweep
        if (records) scratch.turns[k] = left, scratch.turns[scratch.n + k] = right;
    }
    e[last - 1] = f, d[last] = diagonal;
    return {first, last};
}

template <int ROWS, class T, class I>
__device__ void turn_rows(Strided<T, I> a, int spacing, const Turn<Real<T>>* turns, Block block) {
    T carried[ROWS], next[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row) carried[row] = a(row * spacing, block.first);
#pragma unroll 2
    for (int k = block.first; k < block.last; ++k) {
        const Turn<Real<T>> turn = turns[k];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) next[row] = a(row * spacing, k + 1);
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            a(row * spacing, k) = turn.along(carried[row], next[row]);
            carried[row] = turn.across(carried[row], next[row]);
        }
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) a(row * spacing, block.last) = carried[row];
}

template <int LANES, class T, class I>
__device__ void turn_columns(Team<LANES> team, Strided<T, I> a, int rows, const Turn<Real<T>>* turns, Block block) {
    int i = team.rank();
#pragma unroll 1
    for (; i + 3 * LANES < rows; i += 4 * LANES) turn_rows<4>(a.from(i, 0), LANES, turns, block);
    if (i + LANES < rows) turn_rows<2>(a.from(i, 0), LANES, turns, block), i += 2 * LANES;
    if (i < rows) turn_rows<1>(a.from(i, 0), LANES, turns, block);
}

// Leaves the singular values in `scratch.d`, unsorted and signed, and returns whether they have converged.
// Unless `vectors` is 0, `a` becomes so many columns of U, at least n, and `w` becomes W. It ends with a barrier.
template <int LANES, int DOWN, class T, class I>
__device__ bool decompose(
    Grid<LANES, DOWN> grid, Strided<T, I> a, int m, int n, int vectors, Strided<T, I> w, SvdScratch<T> scratch
) {
    constexpr int SWEEPS_PER_VALUE = 40, PATIENT_SWEEPS = 4, MOST_SLACK = 16;  // two sweeps are usual
    const Grid<LANES, 1> by_rows{grid};
    const Strided<T, I> beside = a.from(0, 1).transposed();
    T* const taus = scratch.taus();
    for (int k = 0; k < n; ++k) {
        T tau = make_reflector(grid, a.from(k, k), m - k);
        reflect(grid, a.from(k, k), m - k, conjugate(tau), a.from(k, k + 1), n - k - 1);
        if (grid.rank() == 0) taus[k] = tau, scratch.d[k] = real_part(a(k, k));
        if (k + 1 == n) break;
        tau = make_reflector(by_rows, beside.from(k, k), n - k - 1);
        reflect(by_rows, beside.from(k, k), n - k - 1, conjugate(tau), beside.from(k, k + 1), m - k - 1);
        if (grid.rank() == 0) taus[n + k] = tau, scratch.e[k] = real_part(beside(k, k));
    }
    grid.each_entry(n, vectors ? n : 0, [&](int i, int j) {  // the reflectors from the right leave row 0 alone
        w(i, j) = either(i > j && j, a(max(j - 1, 0), i), T(i == j));
    });
    grid.sync();
    if (vectors) form_q(grid, a, m, vectors, n, taus);
    if (vectors && n > 1) form_q(grid, w.from(1, 1), n - 1, n - 1, n - 1, taus + n);

    Block block{0, max(n - 1, 0)};
#pragma unroll 1
    for (int done = 0; done < SWEEPS_PER_VALUE * n && grid.any(block.last > 0); ++done) {
        // A card's reciprocals may put the shift an ulp off, and values that are a few ulps apart then never split.
        const int slack = done < PATIENT_SWEEPS * n ? 1 : min(done / n - PATIENT_SWEEPS + 2, MOST_SLACK);
        if (grid.rank() == 0) block = sweep(scratch, block.last, slack, vectors);
        if constexpr (LANES > 1) {
            if (grid.rank() == 0) scratch.block() = block;
            grid.sync();
            block = scratch.block();
        }
        if (vectors && block.last) {
            turn_columns(grid, a, m, scratch.turns, block);
            turn_columns(grid, w, n, scratch.turns + n, block);
        }
        grid.sync();
    }
    return !block.last;
}
