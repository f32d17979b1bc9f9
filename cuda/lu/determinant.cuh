// Products with the exponent kept apart.
#pragma once
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "lu/call.cuh"

// A complex infinity is a direction with this exponent, since its products would have NaN for infinity times 0.
constexpr int INFINITE_EXPONENT = 1 << 29;

template <class T>
struct Scaled {
    T mantissa;
    int exponent;

    __device__ Scaled operator*(Scaled other) const {
        const int sum = exponent + other.exponent;
        return {mantissa * other.mantissa, is_complex<T> ? min(sum, INFINITE_EXPONENT) : sum};
    }
};

// The larger part of the mantissa lies in [0.5, 1), so dozens can be multiplied before the next split.
template <class R> __device__ Scaled<R> split(R x, int exponent = 0) {
    int more;
    x = frexp(x, &more);
    return {x, exponent + more};
}
template <class R> __device__ Scaled<Complex<R>> split(Complex<R> z, int exponent = 0) {
    if (is_infinite(z))
        return {partwise(z, [](R part) { return isinf(part) ? copysign(R(0.5), part) : part * 0; }), INFINITE_EXPONENT};
    const int more = split(larger_part(z)).exponent;
    return {times_power_of_two(z, -more), exponent + more};
}

template <class T, int LANES, class F> __device__ Scaled<T> product(Team<LANES> team, int count, F factor) {
    const auto renewed = [](Scaled<T> a) { return split(a.mantissa, a.exponent); };
    Scaled<T> own = team.rank() < count ? split(factor(team.rank())) : Scaled<T>{T(1), 0};
#pragma unroll 1
    for (unsigned i = team.rank() + team.size(); i < count; i += team.size()) own = renewed(own * split(factor(i)));
    return team.reduce(own, [&](Scaled<T> a, Scaled<T> b) { return team.IS_BLOCK ? renewed(a * b) : a * b; });
}

template <class R> __device__ R direction(R x) { return is_nan(x) ? x : copysign(R(1), x); }
template <class R> __device__ Complex<R> direction(Complex<R> z) {
    const R length = modulus(z);
    return {z.re / length, z.im / length};
}

template <class T, int AXES>
__device__ void write_determinant(const Member<AXES>& member, const Lu& call, Scaled<T> det, bool unknown) {
    using R = Real<T>;
    if (unknown) det.mantissa = not_a_number<T>();
    const bool singular = is_zero(det.mantissa);
    T& result = at<T>(member.start(call.det));
    if (call.logabsdet == ABSENT) {
        result = singular ? T(0) : times_power_of_two(det.mantissa, det.exponent);
        return;
    }
    result = singular ? T(0) : direction(det.mantissa);
    // A moderate exponent goes back into the mantissa, or the two terms would cancel for a determinant near 1.
    const int moderate = max(-64, min(det.exponent, 64));
    const bool infinite = is_complex<T> && det.exponent > INFINITE_EXPONENT / 2;
    const R logarithm = log(ldexp(modulus(det.mantissa), infinite ? det.exponent : moderate));
    at<R>(member.start(call.logabsdet)) = fma(R(det.exponent - moderate), R(0.693147180559945309417), logarithm);
}
