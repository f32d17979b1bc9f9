// Householder reflectors for a team, in LAPACK's form and with its signs: H = I - tau v v^H, where v[0] is 1 and is not
// stored. The input is finite, and not so close to overflow that a sum of its elements could.
//
// `grid` is a `Grid`, matrices are `Strided`, and a vector is a first column. Every routine ends with a barrier.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/scaling.cuh"

template <class R> __device__ R plus_square(R total, R x) { return fma(x, x, total); }
template <class R> __device__ R plus_square(R total, Complex<R> z) { return fma(z.im, z.im, fma(z.re, z.re, total)); }

// Of a number whose square is normal.
template <class R> __device__ R moderate_reciprocal(R x) { return rough_reciprocal(x); }
template <class R> __device__ Complex<R> moderate_reciprocal(Complex<R> z) {
    return conjugate(z) * rough_reciprocal(plus_square(R(0), z));
}

// The numbers of a reflector, from a column's head and the sum of all its squares.
template <class T>
struct Reflection {
    Real<T> norm;    // the head becomes its negative
    T inverse, tau;  // the former takes the rest of the column to v

    __device__ Reflection(T head, Real<T> total) : norm(copysign(sqrt(total), real_part(head))) {
        const T pivot = head + T(norm);
        const Real<T> over_norm = rough_reciprocal(norm);
        inverse = moderate_reciprocal(pivot);
        tau = partwise(pivot, [&](Real<T> part) { return quotient(part, norm, over_norm, true); });
    }
};

// LAPACK's larfg. Returns tau. H^H x is real and 0 below its head, which replaces x[0]; v replaces the rest.
template <class Threads, class T, class I> __device__ T make_reflector(Threads grid, Strided<T, I> x, int length) {
    using R = Real<T>;
    constexpr int SAFE_SQUARES = EXPONENT_BIAS<R> - 2 * FRACTION_BITS<R>;  // sums of squares that have lost nothing
    if (length == 1 && !is_complex<T>) return T(0);
    T head = x(0, 0);
    R below = 0, scale = 1, undo = 1;
#pragma unroll Threads::UNROLLED
    for (int i = 1 + grid.row(); i < length; i += grid.DOWN) below = plus_square(below, x(i, 0));
    below = plus_square(grid.sum_down(below), head - T(real_part(head)));
    R total = plus_square(below, real_part(head));
    bool is_done = false;
    if (grid.any(below == 0 || abs(exponent_of(total)) > SAFE_SQUARES)) {
        constexpr int ZERO = -2 * EXPONENT_BIAS<R>;
        int largest = is_zero(head - T(real_part(head))) ? ZERO : exponent_of(head);
#pragma unroll 1
        for (int i = 1 + grid.row(); i < length; i += grid.DOWN)
            if (!is_zero(x(i, 0))) largest = max(largest, exponent_of(x(i, 0)));
        largest = grid.largest_down(largest), is_done = largest == ZERO;
        const bool is_safe = abs(exponent_of(total)) <= SAFE_SQUARES;
        const int shift = is_safe ? 0 : excess<R>(max(largest, exponent_of(head)));
        scale = power_of_two<R>(-shift), undo = power_of_two<R>(shift), head = head * scale, below = 0;
#pragma unroll 1
        for (int i = grid.row(); i < length; i += grid.DOWN) below = plus_square(below, x(i, 0) * scale);
        below = grid.sum_down(below);
        if (!is_safe) total = is_done ? 1 : below;
    }
    const Reflection<T> made(head, total);
    grid.sync();
    if (!is_done)
#pragma unroll Threads::UNROLLED
        for (int i = grid.rank(); i < length; i += grid.size())
            x(i, 0) = either(i == 0, T(-made.norm * undo), x(i, 0) * scale * made.inverse);
    grid.sync();
    return either(is_done, T(0), made.tau);
}

// LAPACK's larf: replaces `count` columns c by H c. For H^H, pass conj(tau). v[0] is not read.
template <class Threads, class T, class I>
__device__ void reflect(Threads grid, Strided<T, I> v, int length, T tau, Strided<T, I> c, int count) {
#pragma unroll Threads::UNROLLED
    for (int first = 0; first < count; first += grid.ACROSS) {
        const int j = first + grid.column(), stop = j < count ? length : 0;
        const bool has_head = grid.row() == 0 && j < count;
        T sum = has_head ? c(0, j) : T(0);
#pragma unroll 4
        for (int i = 1 + grid.row(); i < stop; i += grid.DOWN) sum = minus_product(sum, -conjugate(v(i, 0)), c(i, j));
        sum = grid.sum_down(sum) * tau;
        if (has_head) c(0, j) = c(0, j) - sum;
#pragma unroll 4
        for (int i = 1 + grid.row(); i < stop; i += grid.DOWN) c(i, j) = minus_product(c(i, j), v(i, 0), sum);
    }
    grid.sync();
}

// LAPACK's geqr2. `taus` has room for min(m, n).
template <class Threads, class T, class I>
__device__ void factor_qr(Threads grid, Strided<T, I> a, int m, int n, T* taus) {
#pragma unroll Threads::UNROLLED
    for (int k = 0; k < min(m, n); ++k) {
        const T tau = make_reflector(grid, a.from(k, k), m - k);
        if (grid.rank() == 0) taus[k] = tau;
        reflect(grid, a.from(k, k), m - k, conjugate(tau), a.from(k, k + 1), n - k - 1);
    }
}

// LAPACK's orm2r: replaces `count` columns c by Q c, or by Q^H c.
template <class Threads, class T, class I>
__device__ void apply_q(
    Threads grid, bool adjoint, Strided<T, I> a, int m, int reflectors, const T* taus, Strided<T, I> c, int count
) {
#pragma unroll 1
    for (int step = 0; step < reflectors; ++step) {
        const int k = adjoint ? step : reflectors - 1 - step;
        reflect(grid, a.from(k, k), m - k, either(adjoint, conjugate(taus[k]), taus[k]), c.from(k, 0), count);
    }
}

// LAPACK's org2r: replaces the reflectors by the first n columns of Q.
template <class Threads, class T, class I>
__device__ void form_q(Threads grid, Strided<T, I> a, int m, int n, int reflectors, const T* taus) {
    grid.each_entry(m, n - reflectors, [&](int i, int j) { a(i, reflectors + j) = T(i == reflectors + j); });
    grid.sync();
#pragma unroll Threads::UNROLLED
    for (int k = reflectors - 1; k >= 0; --k) {
        const T tau = taus[k];
        reflect(grid, a.from(k, k), m - k, tau, a.from(k, k + 1), n - k - 1);
#pragma unroll Threads::UNROLLED
        for (int i = grid.rank(); i < m; i += grid.size())
            a(i, k) = either(i < k, T(0), either(i == k, T(1) - tau, minus_product(T(0), a(i, k), tau)));
        grid.sync();
    }
}
