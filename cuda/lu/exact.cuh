// Decides whether a matrix is exactly singular, by elimination modulo a prime.
//
// Floats are dyadic rationals, so each has a residue. A determinant that is not 0 modulo a prime is not 0. One that is
// 0 modulo both of ours counts as 0. A factor that a whole row shares changes neither, so none is ever taken out.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "lu/determinant.cuh"

using Residue = unsigned;

struct Modulus {
    unsigned prime, root;      // the root of -1 stands for i
    unsigned negated_inverse;  // of the prime, modulo 2^32

    __device__ constexpr Modulus(unsigned prime, unsigned root) : prime(prime), root(root), negated_inverse(-prime) {
        for (int step = 0; step < 4; ++step) negated_inverse *= 2 + prime * negated_inverse;  // Newton's method
    }

    // value / 2^32, for a value below 2^32 times the prime (Montgomery's reduction).
    __device__ Residue reduce(unsigned long long value) const {
        const unsigned rough = (value + 1ull * (unsigned(value) * negated_inverse) * prime) >> 32;
        return min(rough, rough - prime);
    }

    // (a b + c d) / 2^32
    __device__ Residue dot(Residue a, Residue b, Residue c, Residue d) const {
        return reduce(1ull * a * b + 1ull * c * d);
    }

    // Of x times a power of two that depends only on `top`, which no exponent exceeds.
    template <class R> __device__ Residue of(R x, int top) const {
        if (x == 0) return 0;
        const Scaled<R> parts = split(fabs(x));
        const int below = top - parts.exponent;
        Residue residue = reduce(1ull * reduce(parts.mantissa * R(0x1p53)) << (31 - below % 32));
#pragma unroll 1
        for (int words = below / 32; words; --words) residue = reduce(residue);
        return x < 0 && residue ? prime - residue : residue;
    }
    template <class R> __device__ Residue of(Complex<R> z, int top) const {
        return dot(of(z.re, top), 1, of(z.im, top), root);
    }
};

template <int LANES, class I>
__device__ int first_column_without_pivot(Team<LANES> team, Modulus modulus, Strided<Residue, I> a, int n) {
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
        const Strided<Residue, I> rest = a.from(k, k);
        const int found = team.first(n - k, [&](int i) { return rest(i, 0) != 0; });
        team.sync();
        if (!found) return k;
        swap_rows(team, rest, n - k, 0, found - 1);
        const Residue minus_pivot = modulus.prime - rest(0, 0);
        const auto combine = [=](Residue c, Residue l, Residue u) { return modulus.dot(c, minus_pivot, l, u); };
        rank_one_update(team, rest.from(1, 1), rest.from(1, 0), rest.from(0, 1), n - k - 1, n - k - 1, combine);
    }
    return n;
}

// The first column of a finite matrix that depends on those before it, or n. No element's exponent exceeds `top`.
template <int LANES, class T, class I>
__device__ int first_dependent_column(Team<LANES> team, Strided<T> a, int n, int top, Strided<Residue, I> work) {
    // Drawn at random, so that no ordinary number is their multiple. The CPU has the same two.
    constexpr Modulus FIRST(480494809, 165664580), SECOND(496600369, 109989231);
    int column = 0;
#pragma unroll 1
    for (int turn = 0; turn < 2 && column < n; ++turn) {
        const Modulus modulus = turn ? Modulus(SECOND) : Modulus(FIRST);
        each_index(team, a, n, n, [&](int i, int j) { work(i, j) = modulus.of(a(i, j), top); });
        column = max(column, first_column_without_pivot(team, modulus, work, n));
    }
    return column;
}
