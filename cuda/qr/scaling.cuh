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

// The exponent to divide by, so that `largest` comes within `reach` of 0 as far as one normal factor can take it.
template <class R> __device__ int excess(int largest, int reach) {
    largest = max(min(largest, EXPONENT_BIAS<R> - 1), 1 - EXPONENT_BIAS<R>);
    return largest - max(min(largest, reach), -reach);
}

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

// Brings the largest part of an element between 2^-reach and 2^(reach + 1), and returns the factor that undoes that.
// For a member that is not finite it is NaN, and the member becomes zeros. It ends with a barrier.
template <class Threads, class Matrix> __device__ auto scale_member(Threads grid, Matrix a, int m, int n, int reach) {
    using T = decltype(conjugate(a(0, 0)));
    using R = Real<T>;
    int largest = -EXPONENT_BIAS<R>;
    grid.each_entry(m, n, [&](int i, int j) { largest = max(largest, exponent_of(a(i, j))); });
    largest = grid.reduce(largest, [](int x, int y) { return max(x, y); });
    const bool is_finite = largest <= EXPONENT_BIAS<R>;
    const int shift = excess<R>(largest, reach);
    if (shift || !is_finite)
        grid.each_entry(m, n, [&](int i, int j) {
            a(i, j) = either(is_finite, a(i, j) * power_of_two<R>(-shift), T(0));
        });
    grid.sync();
    return is_finite ? power_of_two<R>(shift) : not_a_number<R>();
}

template <class R> constexpr int NOT_FINITE_SHIFT = EXPONENT_BIAS<R> + 1;

// Divides each column by 2^shifts[j], which brings its largest part near 1. One that is not finite becomes zeros, and
// is marked in `shifts`. It ends with a barrier.
template <class Threads, class Matrix>
__device__ void scale_columns(Threads grid, Matrix a, int m, int n, int* shifts) {
    using T = decltype(conjugate(a(0, 0)));
    using R = Real<T>;
#pragma unroll Threads::UNROLLED
    for (int first = 0; first < n; first += grid.ACROSS) {
        const int j = first + grid.column(), rows = j < n ? m : 0;
        int largest = -EXPONENT_BIAS<R>;
#pragma unroll Threads::UNROLLED
        for (int i = grid.row(); i < rows; i += grid.DOWN) largest = max(largest, exponent_of(a(i, j)));
        largest = grid.largest_down(largest);
        const bool is_finite = largest < NOT_FINITE_SHIFT<R>;
        const int shift = excess<R>(largest, 0);
#pragma unroll Threads::UNROLLED
        for (int i = grid.row(); i < rows; i += grid.DOWN)
            a(i, j) = either(is_finite, a(i, j) * power_of_two<R>(-shift), T(0));
        if (j < n && grid.row() == 0) shifts[j] = is_finite ? shift : largest;
    }
    grid.sync();
}
