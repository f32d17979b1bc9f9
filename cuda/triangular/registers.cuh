// Substitution by one thread, in its registers.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"

// Counting from 1, or 0.
template <class T, int N> __device__ __forceinline__ int first_zero_on_diagonal(const T (&a)[N][N]) {
    int found = 0;
#pragma unroll
    for (int k = N - 1; k >= 0; --k)
        if (is_zero(a[k][k])) found = k + 1;
    return found;
}

template <class T, int N>
struct Triangles {
    const T (&a)[N][N];
    Divisor<T> divisors[N];

    __device__ __forceinline__ explicit Triangles(const T (&a)[N][N]) : a(a) {
#pragma unroll
        for (int i = 0; i < N; ++i) divisors[i] = Divisor<T>(a[i][i]);
    }

    template <bool FORWARD> __device__ __forceinline__ void sweep(bool divides, T (&x)[N]) const {
#pragma unroll
        for (int done = 0; done < N; ++done) {
            const int k = FORWARD ? done : N - 1 - done;
            if (divides) x[k] = divisors[k].divide(x[k]);
#pragma unroll
            for (int i = 0; i < N; ++i)
                if (FORWARD ? i > k : i < k) x[i] = minus_product(x[i], a[i][k], x[k]);
        }
    }
};
