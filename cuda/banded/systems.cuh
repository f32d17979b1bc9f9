// One call of a banded solve. `gpu_launch.py` packs it.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"

// The arrays. The first three hold the diagonals below the main one, that one, and those above; they may be the same.
constexpr int BELOW = 0, MAIN = 1, ABOVE = 2, RHS = 3, SOLUTION = 4, INFO = 5;

// CuPy passes each array as a pointer of its own. `failed` is null unless the call raises.
#define SYSTEM_ARRAYS char *below, char *main, char *above, char *b, char *x, char *infos, int *failed, char *scratch

template <int AXES, int REPEAT_AXES>
struct Systems {
    Loop<6, AXES> members;
    Loop<2, AXES> columns;  // of B and of X
    Loop<1, REPEAT_AXES> repeats;
    Index steps[5];  // along a system
    Index origin, spacing_below, spacing_above;
    alignas(8) int n, lower, upper;

    __device__ static int array_of(int diagonal) { return diagonal < 0 ? BELOW : diagonal ? ABOVE : MAIN; }

    // Where element (0, diagonal) of the matrix would lie in its array. Row i's lies i steps on.
    __device__ Index start_of(int diagonal, Index member) const {
        return members.offset(array_of(diagonal), member) + origin
            + diagonal * (diagonal < 0 ? spacing_below : spacing_above);
    }

    __device__ Index column_of(int array, Index member, Index column) const {
        return members.offset(array, member) + (columns.count ? columns.offset(array - RHS, column) : 0);
    }

    __device__ bool holds(Index row, int diagonal) const { return row < n && 0 <= row + diagonal && row + diagonal < n; }

    // The threads that share a member divide its copies of `info` among them.
    __device__ void report(char* infos, int* failed, Index member, int info, Index thread, Index threads) const {
        if (!failed) return;
#pragma unroll 1
        for (Index copy = thread; copy < repeats.count; copy += threads) {
            at<int>(infos, members.offset(INFO, member) + repeats.offset(0, copy)) = info;
            if (info) *failed = 1;
        }
    }
};
