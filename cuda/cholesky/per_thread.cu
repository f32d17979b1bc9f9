// Cholesky of a matrix of at most 8 rows, in one thread's registers.
#include "cholesky/call.cuh"
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "drivers/per_thread.cuh"
#include "triangular/registers.cuh"

template <class T, int N> __device__ __forceinline__ void factor(T (&a)[N][N]) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const Root<T> root(real_part(a[k][k]));
        a[k][k] = T(root.value);
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] = root.divide(a[i][k]);
#pragma unroll
            for (int j = k + 1; j <= i; ++j) a[i][j] = minus_product(a[i][j], a[i][k], conjugate(a[j][k]));
        }
    }
}

// Overwrites L with W = inv(L), and that with the lower triangle of W^H W.
template <class T, int N> __device__ __forceinline__ void invert(T (&a)[N][N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
        const Divisor<T> divisor(a[i][i]);
#pragma unroll
        for (int j = 0; j <= i; ++j) {
            T sum = T(i == j);
#pragma unroll
            for (int k = j; k < i; ++k) sum = minus_product(sum, a[i][k], a[k][j]);
            a[i][j] = divisor.divide(sum);
        }
    }
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j <= i; ++j) {
            T sum = T(0);
#pragma unroll
            for (int k = i; k < N; ++k) sum = minus_product(sum, -conjugate(a[k][i]), a[k][j]);
            a[i][j] = either(i == j, T(real_part(sum)), sum);
        }
}

// L^H x = y is L^T conj(x) = conj(y).
template <class T, int N, int AXES>
__device__ __forceinline__ void solve(const Warp<T, N, AXES>& warp, T (&a)[N][N], bool failed) {
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j < i; ++j) a[j][i] = a[i][j];
    const Triangles<T, N> factors(a);
    const auto conjugate_all = [](T(&x)[N]) {
#pragma unroll
        for (T& element : x) element = conjugate(element);
    };
    warp.solve_columns(failed, [&](T(&x)[N]) {
        factors.template sweep<true>(true, x);
        conjugate_all(x);
        factors.template sweep<false>(true, x);
        conjugate_all(x);
    });
}

template <bool FACTORS, bool INVERTS>
struct CholeskyPerThread : Cholesky {
    template <class T, int N, int AXES> __device__ __forceinline__ bool run(const Warp<T, N, AXES>& warp) const {
        T a[N][N];
        warp.read_matrix(a);
        if constexpr (FACTORS) factor(a);
        int failure = 0;
#pragma unroll
        for (int k = N - 1; k >= 0; --k)
            if (fails(a[k][k])) failure = k + 1;
        warp.report(failure);
        if (!INVERTS && (!FACTORS || solves())) {
            solve(warp, a, failure);
            return true;
        }
        if constexpr (INVERTS) invert(a);
#pragma unroll
        for (int i = 0; i < N; ++i)
#pragma unroll
            for (int j = 0; j <= i; ++j) {
                const T below = either(conjugate, ::conjugate(a[i][j]), a[i][j]);
                a[j][i] = either(failure, not_a_number<T>(), either(INVERTS, ::conjugate(below), T(0)));
                a[i][j] = either(failure, not_a_number<T>(), below);
            }
        warp.write_matrix(result, a);
        return true;
    }
};
