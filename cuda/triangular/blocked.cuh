// Substitution by a team, for many columns of a tile. Garbage in the padding flows only into other padding.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

constexpr int PANEL = 8;

template <class T>
struct alignas(16) Strip {
    T item[PANEL];
    __device__ T& operator[](int index) { return item[index]; }
};

// The first `count` elements of row i.
template <class T> __device__ __forceinline__ Strip<T> strip_of(Tile<T> a, int i, int count) {
    constexpr int LENGTH = Vector<T>::LENGTH;
    Strip<T> strip;
#pragma unroll
    for (int t = 0; t < PANEL; t += LENGTH)
        if (t < count) reinterpret_cast<Vector<T>&>(strip[t]) = a.vector(i, t);
    return strip;
}

// Solves with a diagonal block of `depth` rows.
template <bool FORWARD, class T>
__device__ __forceinline__ void solve_block(
    Tile<T> block, int depth, bool divides, const Divisor<T>* divisors, Vector<T> (&x)[PANEL]
) {
#pragma unroll
    for (int done = 0; done < PANEL; ++done) {
        const int i = FORWARD ? done : PANEL - 1 - done;
        if (i >= depth) continue;
        Strip<T> row = strip_of(block, i, depth);
#pragma unroll
        for (int earlier = 0; earlier < PANEL; ++earlier) {
            const int j = FORWARD ? earlier : PANEL - 1 - earlier;
            if (earlier < done && j < depth) subtract_multiple(x[i], row[j], x[j]);
        }
        if (!divides) continue;
        const Divisor<T> divisor = divisors[i];
#pragma unroll
        for (T& element : x[i].item) element = divisor.divide(element);
    }
}

// One sweep over `cols` columns of `x`, with the first n columns of `a`. Going forward, there may be more `rows`.
//
// A thread keeps a vector's width of a panel's solved rows in registers. Where the threads outnumber those vectors,
// groups of them divide the other rows. Otherwise no thread needs another.
template <bool FORWARD, class T, int LANES>
__device__ void sweep(
    Team<LANES> team, Tile<T> a, int rows, int n, bool divides, const Divisor<T>* divisors, Tile<T> x, int cols
) {
    constexpr int LENGTH = Vector<T>::LENGTH;
    const int panels = (n + PANEL - 1) / PANEL, vectors = (cols + LENGTH - 1) / LENGTH;
    const bool shares = 2 * vectors <= LANES;
    const int groups = shares ? small_quotient(LANES, vectors) : 1;
    const int group = shares ? small_quotient(team.rank(), vectors) : 0;
#pragma unroll 1
    for (int turn = 0; turn < vectors; turn += LANES) {
        const int j = (turn + team.rank() - group * vectors) * LENGTH;
        const bool works = shares ? group < groups : j < cols;
#pragma unroll 1
        for (int done = 0; done < panels; ++done) {
            const int first = PANEL * (FORWARD ? done : panels - 1 - done);
            const int depth = n % PANEL ? min(n - first, PANEL) : PANEL;
            Vector<T> solved[PANEL];
            const auto each_row = [&](auto visit) {
#pragma unroll
                for (int t = 0; t < PANEL; ++t)
                    if (t < depth) visit(solved[t], x.vector(first + t, j));
            };
            const auto load = [](Vector<T>& held, Vector<T>& stored) { held = stored; };
            if (works && group == 0) {
                each_row(load);
                solve_block<FORWARD>(a.from(first, first), depth, divides, divisors + first, solved);
                each_row([](Vector<T>& held, Vector<T>& stored) { stored = held; });
            }
            if (shares) team.sync();
            const int start = (FORWARD ? first + depth : 0) + group, stop = !works ? 0 : FORWARD ? rows : first;
            if (group && start < stop) each_row(load);
#pragma unroll 2
            for (int i = start; i < stop; i += groups) {
                Strip<T> multipliers = strip_of(a.from(0, first), i, depth);
                Vector<T> sum = x.vector(i, j);
#pragma unroll
                for (int t = 0; t < PANEL; ++t)
                    if (t < depth) subtract_multiple(sum, multipliers[t], solved[t]);
                x.vector(i, j) = sum;
            }
            if (shares) team.sync();
        }
    }
    team.sync();
}
