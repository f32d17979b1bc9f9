// The eigenproblem of a matrix that a team shares, in any memory: reduction to tridiagonal form, and the QR iteration.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/held.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/rotations.cuh"
#include "spectral/sweeps.cuh"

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

// The same in registers. Each reflector is applied from the left and then from the right.
template <int N, class Threads, class T, class I>
__device__ __forceinline__ void reduce_held(Threads grid, Strided<T, I> a, Real<T>* e, T* taus) {
    HeldBy<T, N, N, Threads> held;
    held.load(a);
    held.template each_step<N - 1>([&](auto stage, int k) {
        constexpr int NEXT = decltype(stage)::VALUE + 1;
        const T tau = held.template eliminate<NEXT, NEXT - 1>(a, k + 1, k);
        grid.sync();
        if (grid.rank() == 0) taus[k] = tau, e[k + 1] = real_part(a(k + 1, k));
        auto turned = held.transposed();
        auto reflector = turned.template read_reflector<NEXT>(a, k + 1, k, tau);
#pragma unroll
        for (int i = NEXT / Threads::ACROSS; i < turned.ROWS; ++i) reflector.v[i] = conjugate(reflector.v[i]);
        turned.template reflect<NEXT, NEXT>(reflector, false);
        held = turned.transposed();
    });
    held.each([&](int i, int j) {
        if (held.is_on_diagonal(i, j)) held.part_of(a)(i, j) = held.own[i][j];
    });
}

// It takes 4 n + 2 reals and n elements, and starts at a pair of reals.
template <class T>
struct EighScratch {
    using R = Real<T>;
    char* start;  // of the taus, then of the rotations, and at last of the order
    int n;

    __device__ Rotation<R>* rotations() const { return &at<Rotation<R>>(start); }
    __device__ Block& block() const { return *reinterpret_cast<Block*>(rotations() + n - 1); }
    __device__ T* column() const { return &at<T>(start, 2 * n * sizeof(R)); }
    __device__ R* d() const { return reinterpret_cast<R*>(column() + n); }
    __device__ R* e() const { return d() + n; }
    __device__ R& undo() const { return e()[n + 1]; }
    __device__ int* order() const { return &at<int>(start); }
};

template <class T> __device__ void sweep(EighScratch<T> scratch) {
    using R = Real<T>;
    R *const d = scratch.d(), *const e = scratch.e();
    const auto [first, last] = scratch.block();
    if (!last) return;
    R beside = e[first + 1], next = d[first + 1];
    Sweep<R> sweep(d[first], d[last - 1], e[last], d[last]);
#pragma unroll 2
    for (int i = first; i < last; ++i) {
        const R own_beside = beside, own_next = next;
        beside = e[i + 2], next = d[i + 2];  // a step ahead, and so perhaps one past the end
        scratch.rotations()[i] = sweep.step(e[i], d[i], own_beside, own_next);
    }
    sweep.end(e[last], d[last]);
}

// Each sweep takes the last block that has not split.
template <class Threads, class Teams, class T, class Rotate>
__device__ __forceinline__ void iterate(Threads grid, Teams sweepers, EighScratch<T> scratch, Rotate rotate) {
    const auto largest = [&](int own) -> int {
        return grid.IS_BLOCK ? grid.reduce(own, [](int x, int y) { return max(x, y); }) : grid.largest_in_lanes(own);
    };
    Real<T> *const d = scratch.d(), *const e = scratch.e();
    if (scratch.n < 2) return;
#pragma unroll 1
    for (int count = 0, last = scratch.n - 1; count < SWEEPS_PER_VALUE * scratch.n; ++count) {
        int own_last = 0, split = 0;
#pragma unroll 1
        for (int i = 1 + grid.rank(); i <= last; i += grid.size()) {
            if (couples(e[i] * e[i], d[i - 1], d[i])) own_last = i;
            else e[i] = 0;
        }
        last = largest(own_last);
#pragma unroll 1
        for (int i = 1 + grid.rank(); i < last; i += grid.size()) split = e[i] == 0 ? i : split;
        const Block block{largest(split), last};
        if (grid.rank() == 0) scratch.block() = block;
        if (!sweepers.any(last)) return;
        sweepers.each_room(count, [&](int bytes) { sweep(EighScratch<T>{scratch.start + bytes, scratch.n}); });
        rotate(block);
    }
}

// Of a scaled and finite matrix. Value j is d[order[j]], and that column of `a` becomes its vector.
// Where N is n, the matrix is held in registers for the reflectors. Where ROTATED is, the vectors are for the sweeps.
template <int N = 0, int ROTATED = 0, int LANES, int DOWN, class Teams, class T, class I>
__device__ __forceinline__ void decompose(
    Grid<LANES, DOWN> grid, Teams sweepers, Strided<T, I> a, int n, bool has_vectors, EighScratch<T> scratch
) {
    T* const taus = &at<T>(scratch.start);
    Real<T>* const d = scratch.d();
    if constexpr (N) reduce_held<N>(grid, a, scratch.e(), taus);
    else reduce(grid, a, n, scratch.e(), taus, scratch.column());
    grid.each(n, [&](int i) {
        d[i] = real_part(a(i, i));
        if (!has_vectors) return;
#pragma unroll 1
        for (int j = i - 1; j > 0; --j) a(i, j) = a(i, j - 1);  // the reflectors' product starts a column later
    });
    grid.sync();
    if (has_vectors) {
        form_q<N - 1, N - 1, N - 1>(grid, a.from(1, 1), n - 1, n - 1, n - 1, taus);
        grid.each(n, [&](int i) { a(i, 0) = a(0, i) = T(i == 0); });
        grid.sync();
        Rotated<T, I, LANES, ROTATED, ROTATED> vectors{a, n};
        iterate(grid, sweepers, scratch, [&](Block block) { vectors.apply(scratch.rotations(), block); });
        vectors.put_back();
    } else {
        iterate(grid, sweepers, scratch, [](Block) {});
    }
    grid.sync();
    grid.each(n, [&](int j) {
        int place = 0;
        for (int i = 0; i < n; ++i) place += precedes(d[i], i, d[j], j);
        scratch.order()[place] = j;
    });
}
