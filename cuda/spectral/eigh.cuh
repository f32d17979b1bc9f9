// What the kernels of the Hermitian eigenproblem share. They read lower triangles only.
#pragma once
#include "common/scalar.cuh"
#include "drivers/resident.cuh"
#include "qr/scaling.cuh"

constexpr int VALUES = 1, VECTORS = 2;
constexpr int SWEEPS_PER_VALUE = 30;  // as in LAPACK; about two are usual

template <class T> __device__ T as_read(T element, int i, int j) {
    return either(i > j, element, T(i == j ? real_part(element) : 0));
}

struct Hermitian : Sized {
    alignas(8) int ld;
    alignas(8) bool has_vectors, conjugated;  // whether the vectors are those of the conjugate matrix

    // Fills in the upper triangle, and scales. Returns what undoes that, or NaN.
    template <class Home, class Threads, class Matrix>
    __device__ auto load(const Home& home, Threads grid, Matrix a) const {
        using T = decltype(conjugate(a(0, 0)));
        home.load(MATRIX, n, n, a);
        grid.each_entry(n, n, [&](int i, int j) {
            if (i < j) a(i, j) = conjugate(a(j, i));
            else if (is_complex<T> && i == j) a(i, j) = T(real_part(a(i, j)));
        });
        grid.sync();
        return scale_member(grid, a, n, n);
    }

    template <class T> __device__ T settled(T element, Real<T> undo) const {
        return either(is_nan(undo), not_a_number<T>(), either(conjugated, conjugate(element), element));
    }
};

// Whether value i comes before value j.
template <class R> __device__ bool precedes(R value, int i, R other, int j) {
    return i < j ? value <= other : value < other;
}
