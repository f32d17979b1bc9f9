// Scales a member by a power of two, so that nothing overflows or underflows on the way, and finds NaN and infinity.
#pragma once
#include "common/scalar.cuh"
#include "common/team.cuh"

template <class R> constexpr int EXPONENT_BIAS = sizeof(R) == 4 ? 127 : 1023;
template <class R> constexpr int FRACTION_BITS = sizeof(R) == 4 ? 23 : 52;

// Of the leading bit. It is one less than a normal number's for 0 and subnormals, and one more for NaN and infinity.
__device__ inline int exponent_of(float x) { return (__float_as_int(x) >> 23 & 0xff) - 127; }
__device__ inline int exponent_of(double x) { return (__double2hiint(x) >> 20 & 0x7ff) - 1023; }
template <class R> __device__ int exponent_of(Complex<R> z) { return max(exponent_of(z.re), exponent_of(z.im)); }

template <class R> __device__ R power_of_two(int normal) {
    if constexpr (sizeof(R) == 4) return __int_as_float((normal + 127) << 23);
    else return __hiloint2double((normal + 1023) << 20, 0);
}

// The exponent to divide by, so that `largest` comes as near to 0 as one normal factor can take it.
template <class R> __device__ int excess(int largest) {
    return max(min(largest, EXPONENT_BIAS<R> - 1), 1 - EXPONENT_BIAS<R>);
}

// Brings the largest part of an element, given its exponent, near 1. A member that is not finite becomes zeros.
template <class R>
struct Scale {
    bool is_finite;
    int shift;

    __device__ explicit Scale(int largest) : is_finite(largest <= EXPONENT_BIAS<R>), shift(excess<R>(largest)) {}
    __device__ R undo() const { return is_finite ? power_of_two<R>(shift) : not_a_number<R>(); }
    template <class T> __device__ T apply(T x) const { return either(is_finite, x * power_of_two<R>(-shift), T(0)); }
};

// A team as a grid: DOWN neighbouring lanes, at most a warp, share a column, and the others take other columns.
template <int LANES, int DOWN_LANES>
struct Grid : Team<LANES> {
    static constexpr int DOWN = DOWN_LANES, ACROSS = LANES / DOWN;
    static constexpr int UNROLLED = LANES == 1 ? 4 : 1;  // more would only cost compile time

    __device__ int row() const { return threadIdx.x % DOWN; }
    __device__ int column() const { return this->rank() / DOWN; }

    template <class V> __device__ V sum_down(V value) const {
        return Team<DOWN>{}.reduce_lanes(value, [](V a, V b) { return a + b; });
    }

    __device__ int largest_down(int value) const {
        return Team<DOWN>{}.reduce_lanes(value, [](int a, int b) { return max(a, b); });
    }

    // Calls visit(i, j) for each element, with no barrier.
    template <class Visit> __device__ void each_entry(int rows, int cols, Visit visit) const {
#pragma unroll UNROLLED
        for (int j = column(); j < cols; j += ACROSS)
#pragma unroll UNROLLED
            for (int i = row(); i < rows; i += DOWN) visit(i, j);
    }
};

// Applies a member's `Scale`, and returns the factor that undoes it, or NaN. It ends with a barrier.
template <class Threads, class Matrix> __device__ auto scale_member(Threads grid, Matrix a, int m, int n) {
    using R = Real<decltype(conjugate(a(0, 0)))>;
    int largest = -EXPONENT_BIAS<R>;
    grid.each_entry(m, n, [&](int i, int j) { largest = max(largest, exponent_of(a(i, j))); });
    const Scale<R> scale(grid.reduce(largest, [](int x, int y) { return max(x, y); }));
    if (scale.shift || !scale.is_finite) grid.each_entry(m, n, [&](int i, int j) { a(i, j) = scale.apply(a(i, j)); });
    grid.sync();
    return scale.undo();
}

template <class R> constexpr int NOT_FINITE_SHIFT = EXPONENT_BIAS<R> + 1;

// Divides each column by 2^shifts[j], which brings its largest part near 1. One that is not finite becomes zeros, and
// is marked in `shifts`. It ends with a barrier.
template <class Threads, class Matrix>
__device__ void scale_columns(Threads grid, Matrix a, int m, int n, int* shifts) {
    using R = Real<decltype(conjugate(a(0, 0)))>;
#pragma unroll Threads::UNROLLED
    for (int first = 0; first < n; first += grid.ACROSS) {
        const int j = first + grid.column(), rows = j < n ? m : 0;
        int largest = -EXPONENT_BIAS<R>;
#pragma unroll Threads::UNROLLED
        for (int i = grid.row(); i < rows; i += grid.DOWN) largest = max(largest, exponent_of(a(i, j)));
        const Scale<R> scale(grid.largest_down(largest));
#pragma unroll Threads::UNROLLED
        for (int i = grid.row(); i < rows; i += grid.DOWN) a(i, j) = scale.apply(a(i, j));
        if (j < n && grid.row() == 0) shifts[j] = scale.is_finite ? scale.shift : NOT_FINITE_SHIFT<R>;
    }
    grid.sync();
}
