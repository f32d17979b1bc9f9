// Left-looking Cholesky and inversion of a tile, a panel of 8 columns at a time.
//
// A thread keeps its row's strip of the panel in registers, and the other operand of each product is a broadcast.
// The rows of W = inv(L)^H follow from the same steps as those of L, and lie above the diagonal. So the threads that
// have finished a row of L go on with a row of W, and W W^H is the inverse.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// sum -= own * block^H
template <class T> __device__ __forceinline__ void subtract_product(Strip<T>& sum, Strip<T> own, Tile<T> block) {
#pragma unroll
    for (int t = 0; t < PANEL; ++t) {
        Strip<T> row = block.strip(t);
#pragma unroll
        for (int s = 0; s < PANEL; ++s) sum[t] = minus_product(sum[t], own[s], conjugate(row[s]));
    }
}

// Factors the diagonal block, which the lanes from `first` on hold, and solves with it for the other lanes' strips.
// The diagonal keeps its squares, whose roots can then be taken side by side.
template <class T, int LANES>
__device__ __forceinline__ void factor_strips(Team<LANES> team, Strip<T>& strip, int first, int steps) {
#pragma unroll
    for (int t = 0; t < PANEL; ++t) {
        if (t >= steps) break;
        const Real<T> scale = rsqrt(team.from_lane(real_part(strip[t]), first + t));
        strip[t] = either(team.rank() == first + t, strip[t], strip[t] * scale);
#pragma unroll
        for (int s = 0; s < PANEL; ++s)
            if (s > t) strip[s] = minus_product(strip[s], strip[t], conjugate(team.from_lane(strip[t], first + s)));
    }
}

// strip = strip * inv(block)^H, with zeros in the padding. The divisors are the conjugates of the block's diagonal.
template <class T>
__device__ __forceinline__ void solve_strip(Strip<T>& strip, Tile<T> block, const Divisor<T>* divisors, int steps) {
#pragma unroll
    for (int t = 0; t < PANEL; ++t) {
        Strip<T> row = block.strip(t);
#pragma unroll
        for (int s = 0; s < PANEL; ++s)
            if (s < t) strip[t] = minus_product(strip[t], strip[s], conjugate(row[s]));
        strip[t] = either(t < steps, Divisor<T>(divisors[t]).divide(strip[t]), T(0));
    }
}

// Makes L unless it is given, and W if `inverts`, which overwrites L's diagonal blocks. Returns the thread's element
// of L's diagonal.
template <class T, int LANES>
__device__ T factor_and_invert(Team<LANES> team, Tile<T> a, int n, bool factors, bool inverts, Divisor<T>* divisors) {
    const int i = team.rank(), own_panel = i & -PANEL;
    T diagonal = T(0);
#pragma unroll 1
    for (int first = 0; first < n; first += PANEL) {
        const Tile<T> panel = a.from(0, first);
        const bool in_block = i < n && own_panel == first, holds_block = team.warp() == first / WARP;
        const bool of_l = factors && i < n && i >= first, of_w = inverts && i < first;
        Strip<T> strip = {};
        if (of_l) strip = panel.strip(i);
#pragma unroll 1
        for (int earlier = of_l ? 0 : of_w ? own_panel : first, j = 0; j < first; j += PANEL)
            if (j >= earlier) subtract_product(strip, a.from(0, j).strip(i), a.from(first, j));
        if (factors && holds_block) {
            Strip<T> solved = strip;
            factor_strips(team, solved, first, n - first);
            if (of_l) panel.strip(i) = solved;
        }
        if (in_block) a(i, i) = diagonal = factors ? T(sqrt(real_part(a(i, i)))) : a(i, i);
        if (team.IS_BLOCK || inverts) {
            if (in_block) divisors[i] = Divisor<T>(conjugate(diagonal));
            team.sync();
            const bool starts_w = inverts && in_block, waits = of_w || starts_w || (of_l && !holds_block);
#pragma unroll
            for (int t = 0; t < PANEL; ++t) strip[t] = either(starts_w, T(first + t == i), strip[t]);
            if (waits) solve_strip(strip, a.from(first, first), divisors + first, n - first);
            if (inverts) team.sync();
            if (waits) panel.strip(i) = strip;
        }
        team.sync();
    }
    return diagonal;
}

// Overwrites W with the upper triangle of -W W^H.
template <class T, int LANES> __device__ void multiply_out(Team<LANES> team, Tile<T> w, int n) {
    const int i = team.rank();
#pragma unroll 1
    for (int first = 0; first < n; first += PANEL) {
        const bool has_strip = i < min(first + PANEL, n);
        Strip<T> strip = {};
#pragma unroll 1
        for (int j = has_strip ? first : n; j < n; j += PANEL)
            subtract_product(strip, w.from(0, j).strip(i), w.from(first, j));
        team.sync();
        if (has_strip) w.from(0, first).strip(i) = strip;
    }
    team.sync();
}
