// The eigenproblem of a matrix that a team shares, in any memory: reduction to tridiagonal form, and the QR iteration.
// The threads divide the rows. One of them makes each sweep, and all then apply its rotations.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/rotations.cuh"

// LAPACK's hetd2, on both triangles. e[i] couples rows i - 1 and i. `w` is room for a column.
template <class Threads, class T, class I>
__device__ void reduce(Threads grid, Strided<T, I> a, int n, Real<T>* e, T* taus, T* w) {
#pragma unroll 1
    for (int k = 0; k < n - 1; ++k) {
        const int size = n - k - 1;
        const Strided<T, I> v = a.from(k + 1, k), rest = a.from(k + 1, k + 1);
        const T tau = make_reflector(grid, v, size);
        if (grid.rank() == 0) taus[k] = tau, e[k + 1] = real_part(v(0, 0)), v(0, 0) = T(1);
        grid.sync();
        if (size == 1) break;
        T overlap = T(0);
#pragma unroll 1
        for (int i = grid.rank(); i < size; i += grid.size()) {
            T sum = T(0);
#pragma unroll 4
            for (int j = 0; j < size; ++j) sum = minus_product(sum, -rest(i, j), v(j, 0));
            w[i] = sum = sum * tau, overlap = minus_product(overlap, -conjugate(sum), v(i, 0));
        }
        overlap = grid.reduce(overlap, [](T x, T y) { return x + y; }) * tau * Real<T>(0.5);
#pragma unroll 1
        for (int i = grid.rank(); i < size; i += grid.size()) w[i] = minus_product(w[i], overlap, v(i, 0));
        grid.sync();
#pragma unroll 1
        for (int i = grid.rank(); i < size; i += grid.size()) {
            const T own_v = v(i, 0), own_w = w[i];
#pragma unroll 4
            for (int j = 0; j < size; ++j) {
                const T halfway = minus_product(rest(i, j), own_v, conjugate(w[j]));
                rest(i, j) = minus_product(halfway, own_w, conjugate(v(j, 0)));
            }
        }
        grid.sync();
    }
}

// Each sweep takes the last block that has not split, which goes from row `first` to row `last`.
template <class Threads, class R, class Rotate>
__device__ void iterate(Threads grid, R* d, R* e, int n, Rotation<R>* rotations, Rotate rotate) {
    const auto larger = [](int x, int y) { return max(x, y); };
#pragma unroll 1
    for (int count = 0, last = n - 1; count < SWEEPS_PER_VALUE * n; ++count) {
        int own_last = 0, split = 0;
#pragma unroll 1
        for (int i = 1 + grid.rank(); i <= last; i += grid.size()) {
            if (couples(e[i] * e[i], d[i - 1], d[i])) own_last = i;
            else e[i] = 0;
        }
        last = grid.reduce(own_last, larger);
        if (!grid.any(last)) return;
#pragma unroll 1
        for (int i = 1 + grid.rank(); i < last; i += grid.size()) split = e[i] == 0 ? i : split;
        const int first = grid.reduce(split, larger);
        grid.sync();
        if (grid.rank() == 0 && last) {
            R beside = e[first + 1], next = d[first + 1];
            Sweep<R> sweep(d[first], d[last - 1], e[last], d[last]);
#pragma unroll 2
            for (int i = first; i < last; ++i) {
                const R own_beside = beside, own_next = next;
                beside = e[i + 2], next = d[i + 2];  // a step ahead, and so perhaps one past the end
                rotations[i] = sweep.step(e[i], d[i], own_beside, own_next);
            }
            sweep.end(e[last], d[last]);
        }
        grid.sync();
        if (last) rotate(first, last);
    }
}

// The same with vectors. If N is not 0, it is n, and each thread keeps its rows of z in registers meanwhile.
template <int N, int LANES, class T, class R, class I>
__device__ void iterate_with(Grid<LANES, 1> grid, R* d, R* e, int n, Rotation<R>* rotations, Strided<T, I> z) {
    if constexpr (N == 0) {
        iterate(grid, d, e, n, rotations, [&](int first, int last) {
#pragma unroll 1
            for (int i = grid.rank(); i < n; i += LANES) {
                T left = z(i, first), right = z(i, first + 1);
                for (int j = first; j < last; ++j) {
                    const T next = z(i, min(j + 2, last));  // a step ahead, to hide its latency
                    rotations[j].apply(left, right);
                    z(i, j) = left, left = right, right = next;
                }
                z(i, last) = left;
            }
        });
    } else {
        constexpr int ROWS = (N + LANES - 1) / LANES;
        T held[ROWS][N] = {};
        const auto each_held = [&](auto visit) {
#pragma unroll
            for (int row = 0; row < ROWS; ++row) {
                if (row * LANES + grid.rank() >= N) break;
#pragma unroll
                for (int j = 0; j < N; ++j) visit(held[row][j], z(row * LANES + grid.rank(), j));
            }
        };
        grid.sync();
        each_held([](T& own, T& shared) { own = shared; });
        iterate(grid, d, e, n, rotations, [&](int first, int last) {
#pragma unroll
            for (int j = 0; j < N - 1; ++j) {
                if (j >= last) break;
                const Rotation<R> rotation = j < first ? Rotation<R>{1, 0} : rotations[j];
#pragma unroll
                for (T(&row)[N] : held) rotation.apply(row[j], row[j + 1]);
            }
        });
        each_held([](T& own, T& shared) { shared = own; });
    }
}

// It takes 4 n + 2 reals and n elements, and starts at a pair of reals.
template <class T>
struct EighScratch {
    using R = Real<T>;
    char* start;  // of the taus, then of the rotations, and at last of the order
    int n;

    __device__ T* column() const { return &at<T>(start, 2 * n * sizeof(R)); }
    __device__ R* d() const { return reinterpret_cast<R*>(column() + n); }
    __device__ R* e() const { return d() + n; }
    __device__ R& undo() const { return e()[n + 1]; }
    __device__ int* order() const { return &at<int>(start); }
};

// Of a scaled and finite matrix. Value j is d[order[j]], and that column of `a` becomes its vector.
template <int N, int LANES, class T, class I>
__device__ void decompose(Grid<LANES, 1> grid, Strided<T, I> a, int n, bool has_vectors, EighScratch<T> scratch) {
    using R = Real<T>;
    T* const taus = &at<T>(scratch.start);
    Rotation<R>* const rotations = &at<Rotation<R>>(scratch.start);
    R *const d = scratch.d(), *const e = scratch.e();
    reduce(grid, a, n, e, taus, scratch.column());
    grid.each(n, [&](int i) {
        d[i] = real_part(a(i, i));
        if (!has_vectors) return;
#pragma unroll 1
        for (int j = i - 1; j > 0; --j) a(i, j) = a(i, j - 1);  // the reflectors' product starts a column later
    });
    grid.sync();
    if (has_vectors) {
        form_q(grid, a.from(1, 1), n - 1, n - 1, n - 1, taus);
        grid.each(n, [&](int i) { a(i, 0) = a(0, i) = T(i == 0); });
        iterate_with<N>(grid, d, e, n, rotations, a);
    } else {
        iterate(grid, d, e, n, rotations, [](int, int) {});
    }
    grid.sync();
    grid.each(n, [&](int j) {
        int place = 0;
        for (int i = 0; i < n; ++i) place += precedes(d[i], i, d[j], j);
        scratch.order()[place] = j;
    });
}
