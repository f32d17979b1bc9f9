// Plane rotations, and the QR sweep of a real symmetric tridiagonal matrix.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "qr/scaling.cuh"

template <class R> constexpr R LEAST_NORMAL = sizeof(R) == 4 ? 0x1p-126 : 0x1p-1022;

// Good to an ulp where `x` is normal. The hardware's own would let long products of rotations drift.
__device__ inline float reciprocal_root(float x) {
    float seed;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(seed) : "f"(x));
    return fma(fma(-x * seed, seed, 1.0f), 0.5f * seed, seed);
}
__device__ inline double reciprocal_root(double x) {
    double seed;  // 20 bits, which one step of third order makes 60
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(x));
    const double error = fma(-x * seed, seed, 1.0);
    return fma(fma(error, 0.375, 0.5), error * seed, seed);
}

// LAPACK's test of an off-diagonal element, by its square and its neighbours on the diagonal of a scaled matrix.
template <class R> __device__ bool couples(R square, R before, R after) {
    constexpr R ROUNDOFF_SQUARED = sizeof(R) == 4 ? 0x1p-48 : 0x1p-106;
    return square > fma(fabs(before * after), ROUNDOFF_SQUARED, LEAST_NORMAL<R>);
}

// Of the rotation that makes a 2 x 2 matrix diagonal: its off-diagonal element over the tangent.
template <class R> __device__ R run_of(R half_gap, R square) {
    const R total = fma(half_gap, half_gap, square), inverse = reciprocal_root(total);
    return half_gap + copysign(total * inverse, half_gap);
}

// c + a * factor
template <class R> __device__ R plus_multiple(R c, R a, R factor) { return fma(a, factor, c); }
template <class R> __device__ Complex<R> plus_multiple(Complex<R> c, Complex<R> a, R factor) {
    return {fma(a.re, factor, c.re), fma(a.im, factor, c.im)};
}

template <class R, int ALIGNMENT = 2 * sizeof(R)>
struct alignas(ALIGNMENT) Rotation {
    R cosine, sine;

    // Takes (f, g) to (r, 0). A pair whose squares underflow is negligible, and is left alone.
    __device__ static Rotation of(R f, R g) {
        const R square = fma(f, f, g * g), least = power_of_two<R>(4 - EXPONENT_BIAS<R>);
        const R inverse = reciprocal_root(square);
        return {square > least ? f * inverse : 1, square > least ? g * inverse : 0};
    }

    template <class T> __device__ T along(T a, T b) const { return plus_multiple(b * sine, a, cosine); }
    template <class T> __device__ T across(T a, T b) const { return plus_multiple(b * cosine, a, -sine); }
    template <class T> __device__ void apply(T& a, T& b) const {
        const T turned = along(a, b);
        b = across(a, b), a = turned;
    }
};

// One sweep down an unreduced block. Wilkinson's shift is subtracted explicitly, as in EISPACK's tql2.
template <class R>
struct Sweep {
    R shift, pivot;
    Rotation<R> last = {1, 0};

    // From the first element of the block's diagonal, and its last 2 x 2 corner.
    __device__ Sweep(R first, R above, R beside, R corner)
        : shift(fma(-beside * beside, rough_reciprocal(run_of(R(0.5) * (above - corner), beside * beside)), corner)),
          pivot(first - shift) {}

    // Rotates a row with the next, and finishes its elements before and on the diagonal.
    __device__ Rotation<R> step(R& before, R& diagonal, R beside, R next) {
        const R square = fma(pivot, pivot, beside * beside), inverse = reciprocal_root(square);
        const R below = next - shift, turned = last.cosine * beside;
        const Rotation<R> own = {pivot * inverse, beside * inverse};
        before = last.sine * (square * inverse);
        diagonal = fma(own.sine, fma(own.cosine, turned, own.sine * below), last.cosine * pivot) + shift;
        pivot = fma(-beside, turned, pivot * below) * inverse;
        return last = own;
    }

    __device__ void end(R& before, R& diagonal) const {
        before = last.sine * pivot, diagonal = fma(last.cosine, pivot, shift);
    }
};
