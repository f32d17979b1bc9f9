// The eigenproblem of a small matrix in one thread's registers: Jacobi for the smallest, and else the QR iteration.
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/rotations.cuh"

constexpr int JACOBI_SIZE = 3;

// Element (i, j) of a Hermitian matrix, of which the lower triangle is kept.
template <class T, int N> __device__ __forceinline__ T mirrored(const T (&a)[N][N], int i, int j) {
    return i > j ? a[i][j] : i < j ? conjugate(a[j][i]) : T(real_part(a[i][i]));
}

// Rotates element (q, p) away, and returns whether it mattered.
template <class T, int N> __device__ __forceinline__ bool annihilate(T (&a)[N][N], T (&z)[N][N], int p, int q) {
    using R = Real<T>;
    const T b = a[q][p];
    const R first = real_part(a[p][p]), second = real_part(a[q][q]), square = plus_square(R(0), b);
    a[q][p] = T(0);
    if (!couples(square, first, second)) return false;
    const R run = run_of(R(0.5) * (second - first), square);
    const R inverse = copysign(reciprocal_root(fma(run, run, square)), run), c = run * inverse;
    const R change = quotient(square, run, rough_reciprocal(run), true);
    const T s = b * inverse;
    const auto turn = [=](T& x, T& y) {
        const T turned = minus_product(x * c, s, y);
        y = minus_product(y * c, -conjugate(s), x), x = turned;
    };
    a[p][p] = T(first - change), a[q][q] = T(second + change);
#pragma unroll
    for (int r = 0; r < N; ++r) {
        turn(z[r][p], z[r][q]);
        if (r == p || r == q) continue;
        T x = mirrored(a, r, p), y = mirrored(a, r, q);
        turn(x, y);
        a[max(r, p)][min(r, p)] = either(r > p, x, conjugate(x));
        a[max(r, q)][min(r, q)] = either(r > q, y, conjugate(y));
    }
    return true;
}

template <class T, int N> __device__ __forceinline__ void jacobi(T (&a)[N][N], T (&z)[N][N]) {
#pragma unroll 1
    for (int sweep = 0; sweep < (N > 2 ? SWEEPS_PER_VALUE : 1); ++sweep) {
        bool changed = false;
#pragma unroll
        for (int q = 1; q < N; ++q)
#pragma unroll
            for (int p = 0; p < q; ++p) changed |= annihilate(a, z, p, q);
        if (!changed) return;
    }
}

// LAPACK's hetd2 and ungtr, from step K on. e[i] couples rows i - 1 and i.
// The matrix is scaled, so a column whose squares underflow is negligible.
template <int K, class T, int N> __device__ __forceinline__ void reduce(T (&a)[N][N], Real<T> (&e)[N], T (&z)[N][N]) {
    using R = Real<T>;
    constexpr int TOP = K + 1;
    const T head = a[TOP][K];
    R below = plus_square(R(0), head - T(real_part(head)));
#pragma unroll
    for (int i = TOP + 1; i < N; ++i) below = plus_square(below, a[i][K]);
    const bool is_done = (TOP == N - 1 && !is_complex<T>) || below < 4 * LEAST_NORMAL<R>;
    const R total = is_done ? 1 : plus_square(below, real_part(head));
    const R over_norm = copysign(reciprocal_root(total), real_part(head)), norm = total * over_norm;
    const T pivot = head + T(norm), inverse = moderate_reciprocal(pivot);
    const T tau = either(is_done, T(0), pivot * over_norm);
    e[TOP] = is_done ? real_part(head) : -norm;
    T v[N], w[N], overlap = T(0);
#pragma unroll
    for (int i = TOP; i < N; ++i) v[i] = either(i == TOP, T(1), a[i][K] * inverse);
    if constexpr (TOP < N - 1) {
#pragma unroll
        for (int i = TOP; i < N; ++i) {
            w[i] = mirrored(a, i, TOP);
#pragma unroll
            for (int j = TOP + 1; j < N; ++j) w[i] = minus_product(w[i], -mirrored(a, i, j), v[j]);
            w[i] = w[i] * tau, overlap = minus_product(overlap, -conjugate(w[i]), v[i]);
        }
        overlap = overlap * tau * R(0.5);
#pragma unroll
        for (int i = TOP; i < N; ++i) {
            w[i] = minus_product(w[i], overlap, v[i]);
#pragma unroll
            for (int j = TOP; j <= i; ++j)
                a[i][j] = minus_product(minus_product(a[i][j], v[i], conjugate(w[j])), w[i], conjugate(v[j]));
        }
        reduce<TOP>(a, e, z);
    }
#pragma unroll
    for (int j = TOP; j < N; ++j) {
        T sum = T(j == TOP);
#pragma unroll
        for (int i = TOP + 1; i < (j == TOP ? 0 : N); ++i) sum = minus_product(sum, -conjugate(v[i]), z[i][j]);
        sum = sum * tau;
#pragma unroll
        for (int i = TOP; i < N; ++i) z[i][j] = minus_product(z[i][j], v[i], sum);
    }
}

// Each sweep takes the last block that has not split. Registers have no indices, so it passes over all rows.
template <class T, int N> __device__ __forceinline__ void iterate(Real<T> (&d)[N], Real<T> (&e)[N], T (&z)[N][N]) {
    using R = Real<T>;
#pragma unroll 1
    for (int count = 0; count < SWEEPS_PER_VALUE * N; ++count) {
        int first = 0, last = 0;
        R start = d[0], above = 0, beside = 0, corner = 0;
#pragma unroll
        for (int i = 1; i < N; ++i) {
            if (couples(e[i] * e[i], d[i - 1], d[i])) {
                if (last != i - 1) first = i - 1, start = d[i - 1];
                last = i, above = d[i - 1], beside = e[i], corner = d[i];
            } else {
                e[i] = 0;
            }
        }
        if (!last) return;
        Sweep<R> sweep(start, above, beside, corner);
#pragma unroll
        for (int i = 0; i < N - 1; ++i) {
            if (i < first || i >= last) continue;
            const Rotation<R> rotation = sweep.step(e[i], d[i], e[i + 1], d[i + 1]);
#pragma unroll
            for (T(&row)[N] : z) rotation.apply(row[i], row[i + 1]);
            if (i + 1 == last) sweep.end(e[i + 1], d[i + 1]);
        }
    }
}

// A room holds the matrix, which the vectors replace, and then the values.
template <class T, int N>
struct EighInThread : Hermitian {
    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        using R = Real<T>;
        const auto held = home.template matrix<T>(0, N).transposed();  // in C order, as most arrays are
        R* const values = &at<R>(home.room(), N * N * sizeof(T));
        T a[N][N], z[N][N];
        R d[N], e[N] = {};
        home.load(MATRIX, N, N, held);
        int largest = -EXPONENT_BIAS<R>;
#pragma unroll
        for (int k = 0; k < N * N; ++k) {
            const int i = k / N, j = k % N;
            z[i][j] = T(i == j), a[i][j] = as_read(held(i, j), i, j);
            largest = max(largest, exponent_of(a[i][j]));
        }
        const Scale<R> scale(largest);
        const R undo = scale.undo();
#pragma unroll
        for (int k = 0; k < N * N; ++k) a[k / N][k % N] = scale.apply(a[k / N][k % N]);
        if constexpr (N <= JACOBI_SIZE) jacobi(a, z);
        else reduce<0>(a, e, z);
#pragma unroll
        for (int i = 0; i < N; ++i) d[i] = real_part(a[i][i]);
        if constexpr (N > JACOBI_SIZE) iterate(d, e, z);
#pragma unroll
        for (int j = 0; j < N; ++j) {
            int place = 0;
#pragma unroll
            for (int i = 0; i < N; ++i) place += precedes(d[i], i, d[j], j);
            values[place] = d[j] * undo;
#pragma unroll
            for (int i = 0; i < N; ++i)
                if (has_vectors) held(i, place) = settled(z[i][j], undo);
        }
        home.store(VALUES, N, 1, [&](int other, int i, int) { return home.of_team(other, values[i]); });
        if (!has_vectors) return;
        home.store(VECTORS, N, N, [&](int other, int i, int j) { return home.of_team(other, held(i, j)); });
    }
};
