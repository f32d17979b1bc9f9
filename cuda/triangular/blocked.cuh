// Substitution by a team, on tiles. It takes two steps, which a factorisation can use too: `solve_block`, a column per
// thread, and `update`, which is spread over rows and columns. Garbage in the padding flows only into other padding.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// Solves with one diagonal block of `rows` rows, for the first column of `x`.
template <bool FORWARD, class T>
__device__ void solve_block(Tile<T> block, int rows, bool divides, const Divisor<T>* divisors, Tile<T> x) {
    Strip<T> solved;
#pragma unroll
    for (int i = 0; i < PANEL; ++i) solved[i] = i < rows ? x(i, 0) : T(0);
#pragma unroll
    for (int done = 0; done < PANEL; ++done) {
        const int i = FORWARD ? done : PANEL - 1 - done;
        if (i >= rows) continue;
        Strip<T> row = block.strip(i);
#pragma unroll
        for (int earlier = 0; earlier < PANEL; ++earlier) {
            const int j = FORWARD ? earlier : PANEL - 1 - earlier;
            if (earlier < done) solved[i] = minus_product(solved[i], row[j], solved[j]);
        }
        if (divides) solved[i] = Divisor<T>(divisors[i]).divide(solved[i]);
    }
#pragma unroll
    for (int i = 0; i < PANEL; ++i) x(i, 0) = solved[i];
}

// Exact for the thread counts of a block, and a fifth of the instructions of an integer division.
__device__ inline int small_quotient(int a, int b) { return __fdividef(a + 0.5f, b); }

// target -= left * top, where `left` is a panel wide. A thread keeps a vector's width of `top` in registers.
template <class T, int LANES>
__device__ void update(Team<LANES> team, Tile<T> left, Tile<T> top, Tile<T> target, int rows, int cols) {
    constexpr int LENGTH = Vector<T>::LENGTH;
    if (rows <= 0 || cols <= 0) return;
    const int vectors = (cols + LENGTH - 1) / LENGTH;
    const int groups = small_quotient(team.size(), vectors), group = small_quotient(team.rank(), vectors);
    if (group >= min(groups, rows)) return;
    const int j = (team.rank() - group * vectors) * LENGTH;
    Vector<T> held[PANEL];
#pragma unroll
    for (int t = 0; t < PANEL; ++t) held[t] = top.vector(t, j);
#pragma unroll 1
    for (int i = group; i < rows; i += groups) {
        Strip<T> multipliers = left.strip(i);
        Vector<T> sum = target.vector(i, j);
#pragma unroll
        for (int t = 0; t < PANEL; ++t)
#pragma unroll
            for (int v = 0; v < LENGTH; ++v) sum.item[v] = minus_product(sum.item[v], multipliers[t], held[t].item[v]);
        target.vector(i, j) = sum;
    }
}

// Transposes or conjugates `a`, and makes what the sweeps need. A barrier must follow.
template <class T, int LANES>
__device__ void prepare_sweeps(
    Team<LANES> team, Tile<T> a, int n, bool transposes, bool conjugates, Divisor<T>* divisors
) {
    const int i = team.rank();
    if (i >= n) return;
    if (transposes || conjugates) {
        const auto op = [&](T value) { return conjugates ? conjugate(value) : value; };
#pragma unroll 1
        for (int j = 0; j <= i; ++j) {
            const T below = op(a(i, j)), above = op(a(j, i));
            a(i, j) = transposes ? above : below;
            a(j, i) = transposes ? below : above;
        }
    }
    divisors[i] = Divisor<T>(a(i, i));
#pragma unroll 1
    for (int j = n; j % PANEL; ++j) a(i, j) = T(0);
}

// One sweep of substitution over `cols` columns of `x`. Going backward, the padding columns of `a` must be zero.
template <bool FORWARD, class T, int LANES>
__device__ void sweep(
    Team<LANES> team, Tile<T> a, int n, bool divides, const Divisor<T>* divisors, Tile<T> x, int cols
) {
    const int panels = (n + PANEL - 1) / PANEL;
#pragma unroll 1
    for (int done = 0; done < panels; ++done) {
        const int first = PANEL * (FORWARD ? done : panels - 1 - done), rest = FORWARD ? first + PANEL : 0;
        const int j = team.rank();
        if (j < cols)
            solve_block<FORWARD>(a.from(first, first), n - first, divides, divisors + first, x.from(first, j));
        team.sync();
        update(team, a.from(rest, first), x.from(first, 0), x.from(rest, 0), FORWARD ? n - rest : first, cols);
        team.sync();
    }
}
