// LU's routines share their code. As in LAPACK's gesvx, the factors are made or given, and a call gets the results for
// which it has arrays.
#pragma once
#include "drivers/call.cuh"

constexpr int BAD_PIVOTS = -1;

// What the careful path must keep right.
struct Wanted {
    bool factors, determinant;
};

struct Lu : Call {
    alignas(8) bool factored, p_indices;
    alignas(8) int pivots, lu, p, l, u, det, logabsdet, rcond;  // places. With `logabsdet`, `det` gets only the sign

    __device__ int steps() const { return min(m, n); }
    __device__ bool valid_pivot(int step, int pivot_row) const { return step < pivot_row && pivot_row <= m; }
    __device__ bool zero_fails() const { return !factored || x != ABSENT; }
    __device__ bool settles_suspects() const { return !factored && pivot && m == n; }
    __device__ Wanted wanted() const { return {lu != ABSENT || p != ABSENT, det != ABSENT}; }
};
