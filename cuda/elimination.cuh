// Blocked LU and substitution by a team, on row-major tiles in shared memory.
//
// A panel of 8 columns is factored in registers, a row per thread. All else is two steps that the factorisation and
// the solves share: `solve_block`, a column per thread, and `update`, which is spread over rows and columns.
// Tiles are padded to whole panels. The padding holds garbage, which flows only into other padding.
#pragma once
#include "divisor.cuh"
#include "team.cuh"

constexpr int PANEL = 8;

// What one shared-memory instruction moves.
template <class T>
struct alignas(16) Vector {
    static constexpr int LENGTH = 16 / sizeof(T);
    T item[LENGTH];
};

template <class T>
struct alignas(16) Strip {
    T item[PANEL];
    __device__ T& operator[](int index) { return item[index]; }
};

// The pitch is an odd number of vectors, so that neither a row nor a column of vectors has a bank conflict.
template <class T>
struct Tile {
    T* origin;
    int pitch;

    __device__ T& operator()(int i, int j) const { return origin[i * pitch + j]; }
    __device__ Tile from(int i, int j) const { return {&(*this)(i, j), pitch}; }
    __device__ Vector<T>& vector(int i, int j) const { return reinterpret_cast<Vector<T>&>((*this)(i, j)); }
    __device__ Strip<T>& strip(int i) const { return reinterpret_cast<Strip<T>&>((*this)(i, 0)); }
};

// A warp's best row, as it shows it to the other warps of a block.
template <class T>
struct Offer {
    Strip<T> row;
    Bits size;
    int position, candidate;
};

// Tells every thread the pivot row from column `t` on, and returns that row's position.
template <class T, int LANES>
__device__ __forceinline__ int share_pivot_row(
    Team<LANES> team, int busy_warps, int t, bool candidate, int position, Strip<T>& row, Strip<T>& pivot_row
) {
    const Bits size(pivot_size(row[t]));
    const int winner = team.elect(candidate, size, position);
    if (!team.IS_BLOCK || busy_warps == 1) {
#pragma unroll
        for (int j = 0; j < PANEL; ++j)
            if (j >= t) pivot_row[j] = team.from_lane(row[j], winner);
        return team.from_lane(position, winner);
    }
    // Steps use the two halves of the mailbox in turn, so one barrier a step is enough. Idle warps stay out of it.
    Offer<T>* offers = reinterpret_cast<Offer<T>*>(team.mailbox) + t % 2 * team.warps();
    if (team.lane() == winner) offers[team.warp()] = {row, size, position, candidate};
    asm volatile("bar.sync 1, %0;" ::"r"(busy_warps * WARP) : "memory");
    const Offer<T>& seen = offers[min(team.lane(), busy_warps - 1)];
    const Offer<T>& best = offers[team.elect(team.lane() < busy_warps && seen.candidate, seen.size, seen.position)];
    pivot_row = best.row;
    return best.position;
}

// Rows are renamed while they are in registers, and move once, when they are written back.
template <class T, int LANES>
__device__ void factor_panel(Team<LANES> team, Tile<T> panel, int rows, int steps, bool pivot, int first, int* swaps) {
    const int busy_warps = (rows + WARP - 1) / WARP;
    if (team.warp() >= busy_warps) return;
    int position = team.rank();
    const bool has_row = position < rows;
    Strip<T> row = panel.strip(min(position, rows - 1));
#pragma unroll
    for (int t = 0; t < PANEL; ++t) {
        if (t >= steps) break;
        Strip<T> pivot_row;
        const bool candidate = unsigned(position - t) < (pivot ? rows - t : 1);
        const int chosen = share_pivot_row(team, busy_warps, t, candidate, position, row, pivot_row);
        if (team.rank() == 0) swaps[first + t] = first + chosen;
        position = position == t ? chosen : position == chosen ? t : position;
        const T multiplier = Divisor<T>(pivot_row[t]).divide(row[t]);
        if (position > t) {
            row[t] = multiplier;
#pragma unroll
            for (int j = 0; j < PANEL; ++j)
                if (j > t) row[j] = minus_product(row[j], multiplier, pivot_row[j]);
        }
    }
    __syncwarp();
    if (has_row) panel.strip(position) = row;
}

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

// Overwrites `a` with L and U, and fills `swaps` with rows that count from 0. The team has a thread for every row
// and for every column.
template <class T, int LANES>
__device__ void factor(Team<LANES> team, Tile<T> a, int m, int n, bool pivot, int* swaps) {
#pragma unroll 1
    for (int first = 0; first < min(m, n); first += PANEL) {
        const int steps = min(min(m, n) - first, PANEL), next = first + PANEL, j = team.rank();
        factor_panel(team, a.from(first, first), m - first, steps, pivot, first, swaps);
        team.sync();
        if (j < n && (j < first || j >= next)) {
#pragma unroll 2
            for (int i = first; i < first + steps; ++i) {
                const int other = swaps[i];
                const T displaced = a(i, j);
                a(i, j) = a(other, j);
                a(other, j) = displaced;
            }
            if (j >= next) solve_block<true, T>(a.from(first, first), PANEL, false, nullptr, a.from(first, j));
        }
        team.sync();
        update(team, a.from(next, first), a.from(first, next), a.from(next, next), m - next, n - next);
        team.sync();
    }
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
