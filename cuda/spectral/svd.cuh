// The SVD of a scaled, finite matrix with m >= n, by a team: A = U S W^T, where W is the conjugate of V.
//
// Reflectors make it bidiagonal. Then one thread takes each sweep of implicit QR (LAPACK's bdsqr) and records the
// rotations, and all apply those to their own rows. pyx/spectral/bidiagonal.pxd has the same method.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/held.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/rotations.cuh"
#include "spectral/sweeps.cuh"

template <class R> using Turn = Rotation<R, sizeof(R)>;  // as a room may have an odd size

// 6 n reals, aligned as a T.
template <class T>
struct SvdScratch {
    using R = Real<T>;
    R *d, *e;
    Turn<R>* turns;  // n - 1 from the left, the `Block` that they belong to, and n - 1 from the right
    int n;

    __device__ SvdScratch(char* at, int n)
        : d(reinterpret_cast<R*>(at)), e(d + n), turns(reinterpret_cast<Turn<R>*>(e + n)), n(n) {}
    __device__ SvdScratch moved(int bytes) const { return {reinterpret_cast<char*>(d) + bytes, n}; }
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
    if (!last) return {0, 0};
    R below = fabs(d[last]), least = 1, most = 0, next_above = d[last - 1], next_size = e[last - 1];
    int first = last;
#pragma unroll 1
    for (; first > 0; --first) {
        const R above = fabs(next_above), size = fabs(next_size);
        if (first > 1) next_above = d[first - 2], next_size = e[first - 2];  // a step ahead, to hide the latency
        if (size > fma(slack * eps, above + below, floor))
            least = fmin(least, above), most = fmax(most, fmax(below, size));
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

// LAPACK's gebd2. The taus from the right follow those from the left.
template <int M, int N, int LANES, int DOWN, class T, class I>
__device__ __forceinline__ void bidiagonalise(Grid<LANES, DOWN> grid, Strided<T, I> a, int m, int n, T* taus) {
    if constexpr (M == 0) {
        const Grid<LANES, 1> by_rows{grid};
        const Strided<T, I> beside = a.from(0, 1).transposed();
        for (int k = 0; k < n; ++k) {
            T tau = make_reflector(grid, a.from(k, k), m - k);
            reflect(grid, a.from(k, k), m - k, conjugate(tau), a.from(k, k + 1), n - k - 1);
            if (grid.rank() == 0) taus[k] = tau;
            if (k + 1 == n) break;
            tau = make_reflector(by_rows, beside.from(k, k), n - k - 1);
            reflect(by_rows, beside.from(k, k), n - k - 1, conjugate(tau), beside.from(k, k + 1), m - k - 1);
            if (grid.rank() == 0) taus[n + k] = tau;
        }
    } else {
        HeldBy<T, M, N, Grid<LANES, DOWN>> held;
        held.load(a);
        held.template each_step<N>([&](auto stage, int k) {
            constexpr int FIRST = decltype(stage)::VALUE;
            T tau = held.template eliminate<FIRST, FIRST>(a, k, k);
            if (grid.rank() == 0) taus[k] = tau;
            if constexpr (FIRST + 1 < N) {
                if (k + 1 == N) return;
                auto turned = held.transposed();
                tau = turned.template eliminate<FIRST + 1, FIRST>(a.transposed(), k + 1, k);
                held = turned.transposed();
                if (grid.rank() == 0) taus[N + k] = tau;
            }
        });
    }
    grid.sync();
}

// Leaves the singular values in `scratch.d`, unsorted and signed, and returns whether they have converged.
// Unless `vectors` is 0, `a` becomes so many columns of U, at least n, and `w` becomes W. It ends with a barrier.
// M, N and VECTORS are as in held.cuh. If HOLDS_BOTH, U and W stay in registers during the sweeps.
template <int M = 0, int N = 0, int VECTORS = 0, bool HOLDS_BOTH = false, class Threads, class Teams, class T, class I>
__device__ __forceinline__ bool decompose(
    Threads grid, Teams sweepers, Strided<T, I> a, int m, int n, int vectors, Strided<T, I> w, SvdScratch<T> scratch
) {
    constexpr int SWEEPS_PER_VALUE = 40, PATIENT_SWEEPS = 4, MOST_SLACK = 16;  // two sweeps are usual
    constexpr int LANES = Threads::DOWN * Threads::ACROSS;
    T* const taus = scratch.taus();
    bidiagonalise<M, N>(grid, a, m, n, taus);
    grid.each(n, [&](int k) {
        scratch.d[k] = real_part(a(k, k));
        if (k) scratch.e[k - 1] = real_part(a(k - 1, k));
    });
    grid.each_entry(n, vectors ? n : 0, [&](int i, int j) {  // the reflectors from the right leave row 0 alone
        w(i, j) = either(i > j && j, a(max(j - 1, 0), i), T(i == j));
    });
    grid.sync();
    if (vectors) form_q<M, VECTORS, N>(grid, a, m, vectors, n, taus);
    if (vectors && n > 1) form_q<N - 1, N - 1, N - 1>(grid, w.from(1, 1), n - 1, n - 1, n - 1, taus + n);
    if (n < 2) return true;

    Rotated<T, I, LANES, HOLDS_BOTH * M, N> left{a, m};
    Rotated<T, I, LANES, HOLDS_BOTH * N, N> right{w, n};
    Block block{0, n - 1};
    if (grid.rank() == 0) scratch.block() = block;
#pragma unroll 1
    for (int done = 0; sweepers.any(block.last > 0) && done < SWEEPS_PER_VALUE * n; ++done) {
        sweepers.each_room(done, [&](int bytes) {
            // A card's reciprocals may put the shift an ulp off, and values that are a few ulps apart then never split.
            const int slack = done < PATIENT_SWEEPS * n ? 1 : min(done / n - PATIENT_SWEEPS + 2, MOST_SLACK);
            const SvdScratch<T> other = scratch.moved(bytes);
            other.block() = sweep(other, other.block().last, slack, vectors);
        });
        block = scratch.block();
        if (vectors) left.apply(scratch.turns, block), right.apply(scratch.turns + n, block);
    }
    left.put_back(), right.put_back();
    grid.sync();
    return !block.last;
}
