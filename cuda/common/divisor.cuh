// Division by a pivot. Each pivot divides many numbers, so the costly part is done once, and nothing branches.
#pragma once
#include "common/scalar.cuh"

// Good to an ulp where `x` and the result are normal, which spares the slow path of a true division.
__device__ inline float rough_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
__device__ inline double rough_reciprocal(double x) {
    double seed;  // 20 bits, which one step of third order makes 60
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(x));
    const double error = fma(-x, seed, 1.0);
    return seed == 0 ? seed : fma(fma(error, error, error), seed, seed);
}

// a / b. One correction by the remainder makes it exact wherever it can be, as 49 / 49 is.
template <class R> __device__ R quotient(R a, R b, R reciprocal, bool is_finite = false) {
    const R rough = a * reciprocal, refined = fma(fma(-rough, b, a), reciprocal, rough);
    return !is_finite && is_nan(refined) ? rough : refined;  // infinities have no remainder
}

// The factor that takes a number to the real axis without a square, which could overflow (Smith's method).
template <class R> __device__ R turn_to_real(R) { return 1; }
template <class R> __device__ Complex<R> turn_to_real(Complex<R> z) {
    const bool wide = fabs(z.re) >= fabs(z.im);
    const R larger = wide ? z.re : z.im, ratio = quotient(wide ? z.im : z.re, larger, rough_reciprocal(larger));
    return {wide ? R(1) : ratio, wide ? -ratio : R(-1)};
}

template <class R> __device__ bool lies_off_the_axes(R) { return false; }
template <class R> __device__ bool lies_off_the_axes(Complex<R> z) { return z.re != 0 && z.im != 0; }

// Pivots are ranked by |re| + |im|, as LAPACK ranks them.
template <class R> __device__ R pivot_size(R x) { return fabs(x); }
template <class R> __device__ R pivot_size(Complex<R> z) { return fabs(z.re) + fabs(z.im); }

// A power of two, from the exponent's top two bits, that takes a normal number to between 1 and the range's root.
__device__ inline float lift_of(float x) { return __int_as_float(~__float_as_int(x) & 0x60000000 | 0x1f000000); }
__device__ inline double lift_of(double x) { return __hiloint2double(~__double2hiint(x) & 0x60000000 | 0x1fe00000, 0); }

// a / pivot is (a * turn) / real. `turn` includes a power of two that keeps `real` and its reciprocal normal.
template <class T>
struct alignas(16) Divisor {
    using R = Real<T>;
    T turn;
    R real, reciprocal;

    Divisor() = default;

    // A zero pivot divides as 1. The rows below it hold zeros, and the update must still carry their NaNs along.
    // A pivot that `is_largest` among the numbers that it divides takes half the instructions. Its sum changes only 0.
    __device__ explicit Divisor(T pivot, bool is_largest = false) {
        if constexpr (is_complex<T>) scale_into_range(pivot);
        else if (!is_largest) scale_into_range(pivot);
        else turn = lift_of(pivot), real = fma(pivot, turn, R(sizeof(R) == 4 ? 0x1p-100 : 0x1p-200));
        reciprocal = rough_reciprocal(real);
        if (reciprocal == 0) real = 0;
    }

    __device__ void scale_into_range(T pivot) {
        constexpr R TINY = sizeof(R) == 4 ? 0x1p-100 : 0x1p-960, LIFT = sizeof(R) == 4 ? 0x1p50 : 0x1p120;
        if (is_zero(pivot)) pivot = T(1);
        const R size = larger_part(pivot);
        if (is_complex<T> && isinf(size)) pivot = T(pivot_size(pivot));  // its reciprocal is 0 in any direction
        // A turn adds two parts of `a`. Halved, their sum cannot overflow where the quotient does not.
        const R usual = size >= R(0.5) && lies_off_the_axes(pivot) ? R(0.5) : R(1);
        const R scale = size < TINY ? LIFT : size >= 16 ? R(0x1p-4) : usual;
        const T scaled = pivot * scale, direction = turn_to_real(scaled);
        turn = direction * scale;
        real = real_part(scaled * direction);
    }

    // It is quicker if `a` is known to be no larger than the pivot.
    __device__ T divide(T a, bool is_smaller = false) const {
        return partwise(a * turn, [&](R part) { return quotient(part, real, reciprocal, is_smaller); });
    }
};
