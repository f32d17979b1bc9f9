// Clears a small pivot of a large matrix in single precision, by computing it again in double.
//
// Up to one random matrix in fifty has a pivot that the screen flags, and the exact test is n³ work for one block.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "lu/careful.cuh"
#include "lu/pivots.cuh"
#include "lu/suspects.cuh"
#include "triangular/substitution.cuh"

constexpr int LONG_SUMS = 128;  // up to here, flagged pivots are rare and the exact test is short

__device__ inline double widened(float x) { return x; }
__device__ inline Complex<double> widened(Complex<float> z) { return {z.re, z.im}; }

// With the null vectors x of U and y of L, pivot k is y P A x. The errors of x and y reach that only as their product,
// so it is far below the pivot's rounding error if the true pivot is 0. No other pivot may be a suspect.
template <int LANES, class T>
__device__ bool survives_refinement(Team<LANES> team, const Factorisation<T, Index>& member, int n, int k) {
    using Wide = decltype(widened(T(0)));
    constexpr Index SIZE = sizeof(T);
    constexpr double SHARE = 1.0 / 16;  // of the rounding error, which the pivot must exceed
    using M = Margins<float>;
    const float pivot = pivot_size(member.factors(k, k));
    if (pivot < M::LEAST_NORMAL / (M::EPSILON * M::EPSILON)) return false;  // underflow may outweigh rounding
    T *const x = member.room, *const y = x + n, *const weights = &at<T>(member.residues.origin);
#pragma unroll 1
    for (int lower = 0; lower < 2; ++lower) {
        const Strided<T> a = lower ? member.factors.transposed() : member.factors;
        T* const vector = lower ? y : x;
        each_index(team, 0, n, [&](int i) { vector[i] = i < k ? -a(i, k) : T(i == k); });
        const Strided<T> backward{a.from(k - 1, k - 1).origin, -a.row, -a.col};
        substitute_column(team, backward, k, lower, Strided<T>{reinterpret_cast<char*>(vector + k - 1), -SIZE, 0});
    }
    const auto swapped_with = [&](int step) { return member.swaps[step] - member.base; };
    each_index(team, 0, n, [&](int i) { weights[i] = y[final_position(i, k + 1, swapped_with)]; });

    const bool down = member.original.runs_down();
    const Strided<T> a = down ? member.original.transposed() : member.original;
    const T *const left = down ? x : weights, *const right = down ? weights : x;
    Wide sum(0);
#pragma unroll 1
    for (int j = team.rank(); j < n; j += team.size()) {
        Wide column(0);
#pragma unroll 16
        for (int i = 0; i < n; ++i) column = minus_product(column, widened(left[i]), widened(a(i, j)));
        sum = minus_product(sum, column, widened(right[j]));
    }
    const auto add = [](auto s, auto t) { return s + t; };
    const double refined = ldexp(pivot_size(team.reduce(sum, add)), member.scaling);
    const float products = team.reduce(terms_of(member.factors, n, k, team.rank(), team.size()), add).row_size();
    return isfinite(refined) && refined > SHARE * fmax(pivot, M::EPSILON * products);
}
