// The condition number, from the 1-norms of a matrix that is scaled to entries below 1, and of its inverse.
#pragma once
#include "common/scalar.cuh"

template <class R>
struct ColumnSize {
    R peak, sum;
};

// Of every `step`th element of column j from `first` on, which it multiplies by 2^exponent.
template <class T, class Matrix>
__device__ ColumnSize<Real<T>> measure_column(Matrix a, int j, int first, int step, int rows, int exponent = 0) {
    ColumnSize<Real<T>> size{0, 0};
#pragma unroll 1
    for (int i = first; i < rows; i += step) {
        T element = a(i, j);
        if (exponent) a(i, j) = element = times_power_of_two(element, exponent);
        size = {fmax(size.peak, larger_part(element)), size.sum + modulus(element)};
    }
    return size;
}

// An inverse that overflows means 0.
template <class R> __device__ R reciprocal_condition(R norm, R inverse_norm, int info, int n) {
    if (n == 0) return 1;
    if (is_nan(norm)) return norm;
    return info || isinf(norm) || !isfinite(inverse_norm) ? R(0) : 1 / inverse_norm / norm;
}
