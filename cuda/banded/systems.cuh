// One call of a banded solve. `gpu_launch.py` packs it.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"

// The arrays. The first three hold the diagonals below the main one, that one, and those above; they may be the same.
constexpr int BELOW = 0, MAIN = 1, ABOVE = 2, RHS = 3, SOLUTION = 4, INFO = 5;

__device__ inline int array_of(int diagonal) { return diagonal < 0 ? BELOW : diagonal ? ABOVE : MAIN; }

struct Arrays {
    char *dl, *d, *du, *b, *x, *info;
    int* failed;  // null unless the call raises
};

// CuPy passes each array as a pointer of its own.
#define SYSTEM_ARRAYS char *dl, char *d, char *du, char *b, char *x, char *infos, int *failed, char *scratch
#define GIVEN_ARRAYS Arrays{dl, d, du, b, x, infos, failed}

template <int AXES, int REPEAT_AXES>
struct Systems {
    Loop<6, AXES> members;
    Loop<2, AXES> columns;  // of B and of X
    Loop<1, REPEAT_AXES> repeats;
    Index steps[5];  // along a system
    Index origin, spacing_below, spacing_above;  // of element (0, 0), and from it to (0, k) for each diagonal k passed
    alignas(8) int n, lower, upper;

    // Where element (0, k) of the matrix would lie. That of row i, (i, i + k), lies i steps on.
    __device__ char* diagonal(const Arrays& arrays, Index member, int k) const {
        return either(k < 0, arrays.dl, either(k == 0, arrays.d, arrays.du)) + members.offset(array_of(k), member)
            + origin + k * either(k < 0, spacing_below, spacing_above);
    }

    __device__ char* column(const Arrays& arrays, Index member, Index index, bool of_x) const {
        return either(of_x, arrays.x, arrays.b) + members.offset(RHS + of_x, member)
            + (columns.count ? columns.offset(of_x, index) : 0);
    }

    // Whether this thread's share of the matrix's rows has NaN or infinity. If none has, an infinite pivot is an
    // overflow, and its reciprocal of 0 would make the solution finite and wrong.
    template <class T>
    __device__ bool has_nonfinite(const Arrays& arrays, Index member, int thread, int threads) const {
        bool found = false;
#pragma unroll 1
        for (int k = -lower; k <= upper; ++k) {
            char* const line = diagonal(arrays, member, k);
#pragma unroll 1
            for (Index i = max(-k, 0) + thread; i < n - max(k, 0); i += threads)
                found |= !is_zero(at<T>(line, i * steps[array_of(k)]) * Real<T>(0));
        }
        return found;
    }

    // The threads that share a member divide its copies of `info` among them.
    __device__ void report(const Arrays& arrays, Index member, int info, Index thread, Index threads) const {
#pragma unroll 1
        for (Index copy = thread; arrays.failed && copy < repeats.count; copy += threads) {
            at<int>(arrays.info, members.offset(INFO, member) + repeats.offset(0, copy)) = info;
            if (info) *arrays.failed = 1;
        }
    }
};

// c - a * b, rounded twice as in LAPACK. A fused product would keep a singular matrix's pivot from cancelling.
__device__ inline float eliminated(float c, float a, float b) { return c - __fmul_rn(a, b); }
__device__ inline double eliminated(double c, double a, double b) { return c - __dmul_rn(a, b); }
template <class R> __device__ Complex<R> eliminated(Complex<R> c, Complex<R> a, Complex<R> b) { return c - a * b; }
