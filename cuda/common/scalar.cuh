// The four scalar types, and arithmetic that is spelt alike for all of them. NVRTC has no standard library.
#pragma once

template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;
    Complex() = default;
    __device__ Complex(R re, R im = 0) : re(re), im(im) {}
    template <class Other>
    __device__ explicit Complex(Complex<Other> z) : re(z.re), im(z.im) {}
};

// Storage only. Arithmetic is done in float.
struct Half {
    unsigned short bits;
    Half() = default;
    __device__ explicit Half(double x) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x)); }
    __device__ operator float() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
};

template <class T> struct RealOf { using Type = T; };
template <class R> struct RealOf<Complex<R>> { using Type = R; };
template <class T> using Real = typename RealOf<T>::Type;
template <class T> constexpr bool is_complex = sizeof(T) != sizeof(Real<T>);

template <class R> __device__ Complex<R> operator-(Complex<R> a) { return {-a.re, -a.im}; }
template <class R> __device__ Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> __device__ Complex<R> operator-(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
template <class R> __device__ Complex<R> operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
template <class R> __device__ Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}

// c - a * b
template <class R> __device__ R minus_product(R c, R a, R b) { return fma(-a, b, c); }
template <class R> __device__ Complex<R> minus_product(Complex<R> c, Complex<R> a, Complex<R> b) {
    return {fma(a.im, b.im, fma(-a.re, b.re, c.re)), fma(-a.im, b.re, fma(-a.re, b.im, c.im))};
}

// Applies a function of reals to each part.
template <class R, class F> __device__ R partwise(R x, F f) { return f(x); }
template <class R, class F> __device__ Complex<R> partwise(Complex<R> z, F f) { return {f(z.re), f(z.im)}; }

// A select of values. The conditional operator would select between addresses, and force arrays out of registers.
template <class R> __device__ R either(bool first, R a, R b) { return first ? a : b; }
template <class R> __device__ Complex<R> either(bool first, Complex<R> a, Complex<R> b) {
    return {first ? a.re : b.re, first ? a.im : b.im};
}

template <class R> __device__ R real_part(R x) { return x; }
template <class R> __device__ R real_part(Complex<R> z) { return z.re; }

template <class R> __device__ R conjugate(R x) { return x; }
template <class R> __device__ Complex<R> conjugate(Complex<R> z) { return {z.re, -z.im}; }

template <class R> __device__ bool is_zero(R x) { return x == 0; }
template <class R> __device__ bool is_zero(Complex<R> z) { return z.re == 0 && z.im == 0; }

template <class R> __device__ bool is_nan(R x) { return x != x; }
template <class R> __device__ bool is_nan(Complex<R> z) { return z.re != z.re || z.im != z.im; }

template <class R> __device__ R modulus(R x) { return fabs(x); }
template <class R> __device__ R modulus(Complex<R> z) { return is_nan(z) ? z.re + z.im : hypot(z.re, z.im); }

// Within a factor of the root of 2 of the modulus, and it cannot overflow.
template <class R> __device__ R larger_part(R x) { return fabs(x); }
template <class R> __device__ R larger_part(Complex<R> z) { return fmax(fabs(z.re), fabs(z.im)); }
template <class T> __device__ bool is_infinite(T x) { return isinf(larger_part(x)); }

template <class R> __device__ R larger_or_nan(R a, R b) { return a > b || is_nan(a) ? a : b; }

// x * 2^exponent
template <class T> __device__ T times_power_of_two(T x, int exponent) {
    return partwise(x, [=](Real<T> part) { return ldexp(part, exponent); });
}

template <class T> __device__ T not_a_number() {
    return partwise(T(0), [](Real<T>) { return Real<T>(__int_as_float(0x7fc00000)); });
}
