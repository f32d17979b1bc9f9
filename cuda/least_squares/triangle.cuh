// Solves with R, or with its adjoint: by substitution where it has full rank with room to spare, or through its SVD.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/held.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/svd.cuh"
#include "spectral/sweeps.cuh"

template <class R> constexpr R MACHINE_EPSILON = sizeof(R) == 4 ? 0x1p-23 : 0x1p-52;

// Back substitution on K x COUNT in registers. Each row is divided by its diagonal element only at the end.
template <int K, int COUNT, class Threads, class T, class I>
__device__ __forceinline__ void substitute_held(Strided<T, I> r, bool conjugated, Strided<T, I> x, bool is_triangle) {
    using Down = Dealt<K, Threads::DOWN, 1>;
    HeldBy<T, K, COUNT, Threads> held;
    const auto reciprocal = [&](int i) { return rough_reciprocal(real_part(r(i, i))); };
    held.load(x);
    held.template each_step<K, true>([&](auto stage, int k) {
        constexpr int FIRST = decltype(stage)::VALUE, SLOT = FIRST / Threads::DOWN;
        const Strided<T, I> column = r.from(Down::index(0), k);
#pragma unroll
        for (int j = 0; j < held.COLS; ++j) {
            if (is_triangle && j < FIRST / Threads::ACROSS) continue;
            const T solved = Down::from(held.own[SLOT][j], k) * reciprocal(k);
#pragma unroll
            for (int i = 0; i <= SLOT; ++i) {
                const T above = i < SLOT || Down::index(i) < k ? column(i * Threads::DOWN, 0) : T(0);
                held.own[i][j] = minus_product(held.own[i][j], either(conjugated, conjugate(above), above), solved);
            }
        }
    });
    held.each([&](int i, int j) { held.own[i][j] = held.own[i][j] * reciprocal(Down::index(i)); });
    held.store(x);
}

// As `substitute_held`, for sizes that are not constants.
template <class Threads, class T, class I>
__device__ __forceinline__ void substitute_in_place(
    Threads grid, Strided<T, I> r, bool adjoint, int k, Strided<T, I> x, int count, bool is_triangle
) {
#pragma unroll Threads::UNROLLED
    for (int first = 0; first < count; first += grid.ACROSS) {
        const int j = first + grid.column();
#pragma unroll Threads::UNROLLED
        for (int i = (is_triangle ? min(first + grid.ACROSS, k) : k) - 1; i >= 0; --i) {
            const T solved = (j < count ? x(i, j) : T(0)) * rough_reciprocal(real_part(r(i, i)));
#pragma unroll Threads::UNROLLED
            for (int above = grid.row(); above < (j < count ? i : 0); above += grid.DOWN)
                x(above, j) = minus_product(x(above, j), either(adjoint, conjugate(r(above, i)), r(above, i)), solved);
            __syncwarp();
            if (j < count && grid.row() == 0) x(i, j) = solved;
        }
    }
    grid.sync();
}

// The diagonal is real. The zeros of an `x` that is an upper triangle are left alone. K and COUNT are as in held.cuh.
template <int K, int COUNT, class Threads, class T, class I>
__device__ __forceinline__ void substitute_columns(
    Threads grid, Strided<T, I> r, bool adjoint, int k, Strided<T, I> x, int count, bool is_triangle = false
) {
    if (adjoint) {  // backwards, a lower triangle is an upper one
        r = {r.from(k - 1, k - 1).origin, -r.col, -r.row};
        x = {x.from(k - 1, 0).origin, -x.row, x.col};
    }
    if constexpr (K > 0) substitute_held<K, COUNT, Threads>(r, adjoint, x, is_triangle);
    else substitute_in_place(grid, r, adjoint, k, x, count, is_triangle);
}

// The Frobenius norms of R and of its inverse bound the condition number from above. NaN fails.
// The margin for rounding vanishes with `rtol`: an SVD could judge so small a value no better, and would solve worse.
template <class Threads, class T, class I>
__device__ bool has_full_rank(Threads grid, Strided<T, I> r, Strided<T, I> inverse, int k, Real<T> rtol) {
    using R = Real<T>;
    Complex<R> squares(0, 0);
    grid.each_entry(k, k, [&](int i, int j) {
        if (i <= j) squares = {plus_square(squares.re, r(i, j)), plus_square(squares.im, inverse(i, j))};
    });
    squares = grid.reduce(squares, [](auto a, auto b) { return a + b; });
    const R least = rtol + 4 * fmin(rtol, MACHINE_EPSILON<R>);
    return squares.re * squares.im * (least * least) < R(0.8);
}

// R = U diag(values) V^H, where the values have any order and signs.
template <class T, class I>
struct Decomposed {
    using R = Real<T>;
    Strided<T, I> u, v;
    char* scratch;
    int k;
    R cutoff;

    __device__ R value(int i) const { return SvdScratch<T>(scratch, k).d[i]; }
    __device__ bool counts(int i) const { return fabs(value(i)) > cutoff; }

    // Returns the rank, or -1 if there is no convergence. A team that `skips` decomposes zeros.
    template <class Threads> __device__ int find(Threads grid, Strided<T, I> r, R rtol, bool skips) {
        grid.sync();
        grid.each_entry(k, k, [&](int i, int j) { u(i, j) = either(i > j || skips, T(0), r(i, j)); });
        grid.sync();
        const Sweepers<Threads::DOWN * Threads::ACROSS> alone;
        const bool converged = decompose(grid, alone, u, k, k, k, v, SvdScratch<T>(scratch, k));
        grid.each_entry(is_complex<T> ? k : 0, k, [&](int i, int j) { v(i, j) = conjugate(v(i, j)); });
        grid.sync();
        int rank = 0;
        cutoff = 0;
#pragma unroll 1
        for (int i = 0; i < k; ++i) cutoff = fmax(cutoff, rtol * fabs(value(i)));
#pragma unroll 1
        for (int i = 0; i < k; ++i) rank += counts(i);
        return converged ? rank : -1;
    }

    // Unless the team `skips`. The parts along the values that count as 0 are added to the residuals.
    template <class Threads>
    __device__ void solve(
        Threads grid, bool adjoint, Strided<T, I> x, int count, Strided<T, I> parts, R* residuals, bool skips
    ) const {
        const Strided<T, I> first = adjoint ? v : u, second = adjoint ? u : v;
        if (skips) count = 0;
        grid.each_entry(k, count, [&](int i, int j) {
            T sum = T(0);
#pragma unroll 1
            for (int l = 0; l < k; ++l) sum = minus_product(sum, -conjugate(first(l, i)), x(l, j));
            parts(i, j) = either(counts(i), partwise(sum, [&](R part) { return -part / value(i); }), sum);
        });
        grid.sync();
        grid.each_entry(k, count, [&](int i, int j) {
            T sum = T(0);
#pragma unroll 1
            for (int l = 0; l < k; ++l) {
                if (counts(l)) sum = minus_product(sum, second(i, l), parts(l, j));
                else if (i == 0) residuals[j] = plus_square(residuals[j], parts(l, j));
            }
            x(i, j) = sum;
        });
        grid.sync();
    }
};
