// Gaussian elimination with partial pivoting on a narrow band, in one thread's registers.
#pragma once
#include "banded/systems.cuh"
#include "common/divisor.cuh"
#include "common/team.cuh"

// The word that holds the exponent, and the real that has only that word.
__device__ inline int high_word(float x) { return __float_as_int(x); }
__device__ inline int high_word(double x) { return __double2hiint(x); }
template <class R> __device__ R from_high_word(int word) {
    if constexpr (sizeof(R) == 4) return __int_as_float(word);
    else return __hiloint2double(word, 0);
}
template <class R> constexpr int EXPONENT_UNIT = sizeof(R) == 4 ? 1 << 23 : 1 << 20;
template <class R> __device__ int exponent_bits(R x) { return high_word(x) & -EXPONENT_UNIT<R> & 0x7fffffff; }
template <class R> __device__ int exponent_bits(Complex<R> z) { return max(exponent_bits(z.re), exponent_bits(z.im)); }

// A `Divisor` for what is no larger than the pivot, so that both can be scaled to bring the pivot near 1. Each step of
// elimination waits for this, and it takes fewer instructions. A zero pivot gives NaN.
template <class T>
struct PivotDivisor {
    using R = Real<T>;
    R scale;
    T pivot, reciprocal;

    __device__ explicit PivotDivisor(T given) {
        constexpr int UNIT = EXPONENT_UNIT<R>, INFINITE = 0x7fffffff & -UNIT;
        const int exponent = exponent_bits(given);
        const R power = from_high_word<R>(max(INFINITE - UNIT - exponent, UNIT));
        scale = either(exponent == INFINITE, R(0), power);
        pivot = either(exponent == INFINITE, T(1), given * power);
        reciprocal = rough_reciprocal(real_part(is_complex<T> ? pivot * conjugate(pivot) : pivot));
        if constexpr (is_complex<T>) reciprocal = conjugate(pivot) * reciprocal.re;
    }

    // One correction by the remainder makes it exact wherever it can be.
    __device__ T divide(T given) const {
        const T a = given * scale, rough = a * reciprocal;
        return minus_product(rough, minus_product(a, rough, pivot), -reciprocal);
    }
};

template <class T> __device__ void copy_either_way(bool saving, T& saved, T& own) {
    if (saving) saved = own;
    else own = saved;
}

// The rows that elimination has yet to finish, from the pivot's column on, each followed by its right-hand side.
template <class T, int LOWER, int WIDTH>
struct Window {
    static constexpr int SAVED = LOWER * WIDTH;
    T rows[LOWER + 1][WIDTH + 1];
    T multipliers[LOWER + 1];  // of the last step, after the row that it chose

    // It starts in an identity matrix above the system, so that the first steps are like all others.
    __device__ Window() {
#pragma unroll
        for (int i = 0; i < LOWER; ++i)
#pragma unroll
            for (int j = 0; j <= WIDTH; ++j) rows[i][j] = T(i == j);
    }

    // Takes the next row of the system, and leaves in its place the row of U that lies LOWER above it.
    __device__ void eliminate(T (&row)[WIDTH + 1]) {
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) rows[LOWER][j] = row[j];
        int chosen = 0;
        Real<T> largest = pivot_size(rows[0][0]);
#pragma unroll
        for (int i = 1; i <= LOWER; ++i)
            if (pivot_size(rows[i][0]) > largest) largest = pivot_size(rows[i][0]), chosen = i;
#pragma unroll
        for (int j = 0; j <= WIDTH; ++j) {
            row[j] = rows[0][j];
#pragma unroll
            for (int i = 1; i <= LOWER; ++i) {
                row[j] = either(i == chosen, rows[i][j], row[j]);
                rows[i][j] = either(i == chosen, rows[0][j], rows[i][j]);
            }
        }
        const PivotDivisor<T> pivot(row[0]);
        multipliers[0] = T(chosen);
#pragma unroll
        for (int i = 1; i <= LOWER; ++i) {
            const T multiplier = multipliers[i] = pivot.divide(rows[i][0]);
#pragma unroll
            for (int j = 1; j <= WIDTH; ++j)
                rows[i - 1][j - (j < WIDTH)] = eliminated(rows[i][j], multiplier, row[j]);
            rows[i - 1][WIDTH - 1] = T(0);
        }
    }

    // The last column of the band is zero between steps.
    template <int SPACING = WARP> __device__ void exchange(bool saving, T* checkpoint) {
#pragma unroll
        for (int i = 0; i < LOWER; ++i)
#pragma unroll
            for (int j = 0; j < WIDTH; ++j)
                copy_either_way(saving, checkpoint[(i * WIDTH + j) * SPACING], rows[i][j + (j == WIDTH - 1)]);
    }
};

// The last unknowns that back substitution has found.
template <class T, int WIDTH>
struct Unknowns {
    static constexpr int SAVED = WIDTH - 1;
    T solved[WIDTH] = {};  // the newest first

    // From a row of U, whose elements u(j) start on the diagonal, and its right-hand side.
    template <class Row> __device__ T next(Row u, T sum) {
#pragma unroll
        for (int j = WIDTH - 1; j > 0; --j) {
            solved[j] = solved[j - 1];
            sum = minus_product(sum, u(j), solved[j]);
        }
        return solved[0] = Divisor<T>(u(0)).divide(sum);
    }

    template <int SPACING> __device__ void exchange(bool saving, T* checkpoint) {
#pragma unroll
        for (int j = 0; j < SAVED; ++j) copy_either_way(saving, checkpoint[j * SPACING], solved[j]);
    }
};

// Takes a right-hand side through the steps that a `Window` has recorded.
template <class T, int LOWER, int WIDTH>
struct Replay {
    static constexpr int SAVED = LOWER, B = WIDTH + LOWER + 1;
    T rows[LOWER + 1] = {};

    // `step` holds the row of U, the window's `multipliers`, and the next element of the right-hand side.
    __device__ void eliminate(T (&step)[B + 1]) {
        rows[LOWER] = step[B];
        step[B] = rows[0];
#pragma unroll
        for (int i = 1; i <= LOWER; ++i) {
            const bool chosen = real_part(step[WIDTH]) == i;
            step[B] = either(chosen, rows[i], step[B]);
            rows[i] = either(chosen, rows[0], rows[i]);
        }
#pragma unroll
        for (int i = 1; i <= LOWER; ++i) rows[i - 1] = eliminated(rows[i], step[WIDTH + i], step[B]);
    }

    __device__ void exchange(bool saving, T* checkpoint) {
#pragma unroll
        for (int i = 0; i < LOWER; ++i) copy_either_way(saving, checkpoint[i * WARP], rows[i]);
    }
};
