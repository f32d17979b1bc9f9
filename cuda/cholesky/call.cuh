// Cholesky's routines share their code. They read and make lower triangles only.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "drivers/call.cuh"

// Without an X, the factor is the result.
struct Cholesky : Call {
    alignas(8) bool factored;  // whether the factor is given. Its diagonal may then be any numbers
    alignas(8) int result;     // its place

    __device__ bool solves() const { return b != ABSENT; }

    // A minor that is not positive leaves 0 or NaN on the diagonal.
    template <class T> __device__ bool fails(T diagonal) const {
        return factored ? is_zero(diagonal) : !(real_part(diagonal) > 0);
    }
};

// The square root of a pivot. It is never so extreme that dividing by it needs a `Divisor`'s care.
template <class T>
struct Root {
    Real<T> value, reciprocal;

    __device__ explicit Root(Real<T> pivot) : value(sqrt(pivot)), reciprocal(rough_reciprocal(value)) {}
    __device__ T divide(T a) const {
        return partwise(a, [&](Real<T> part) { return quotient(part, value, reciprocal); });
    }
};
