// Division by a pivot. Each pivot divides many numbers, so the costly part is done once, and the rest has no branch.
#pragma once
#include "scalar.cuh"

// The factor that takes a number to the real axis without a square, which could overflow (Smith's method).
template <class R> __device__ R turn_to_real(R) { return 1; }
template <class R> __device__ Complex<R> turn_to_real(Complex<R> z) {
    const bool wide = fabs(z.re) >= fabs(z.im);
    const R ratio = (wide ? z.im : z.re) / (wide ? z.re : z.im);
    return {wide ? R(1) : ratio, wide ? -ratio : R(-1)};
}

// a / pivot is (a * turn) / real. `turn` includes a power of two that keeps `real` and its reciprocal normal.
template <class T>
struct alignas(16) Divisor {
    using R = Real<T>;
    T turn;
    R real, reciprocal;

    Divisor() = default;

    // A zero pivot divides as 1. The rows below it hold zeros, and the update must still carry their NaNs along.
    __device__ explicit Divisor(T pivot) {
        constexpr R TINY = sizeof(R) == 4 ? 0x1p-100 : 0x1p-960, LIFT = sizeof(R) == 4 ? 0x1p50 : 0x1p120;
        if (is_zero(pivot)) pivot = T(1);
        const R size = larger_part(pivot);
        turn = turn_to_real(pivot) * (size < TINY ? LIFT : size >= 16 ? R(0x1p-4) : R(1));
        real = real_part(pivot * turn);
        reciprocal = 1 / real;
    }

    // One correction by the remainder makes a real quotient exact wherever it can be, as 49 / 49 is.
    __device__ T divide(T a) const {
        return partwise(a * turn, [&](R part) {
            const R rough = part * reciprocal, refined = fma(fma(-rough, real, part), reciprocal, rough);
            return is_nan(refined) ? rough : refined;  // infinities have no remainder
        });
    }
};

// Pivots are ranked by |re| + |im|, as LAPACK ranks them.
template <class R> __device__ R pivot_size(R x) { return fabs(x); }
template <class R> __device__ R pivot_size(Complex<R> z) { return fabs(z.re) + fabs(z.im); }
