// What the kernels around cuBLAS and cuSOLVER know of each matrix of the workspace.
#pragma once

// It starts as zeros.
struct Status {
    bool has_nan, has_infinity;
    bool extreme_pivot;  // one that a library cannot be trusted with
    bool suspect;        // a second look is needed, though the library's work may stand
    int info;            // below 0 for a bad operand
    int small_pivot;     // the only one that may be rounding error, counting from 1; with more, `suspect` is set
    bool call_refused;   // in the first status alone: the call will raise for a bad operand, and must write no result
    short exponent;      // by which the matrix was scaled down for a library

    // Whether our own code takes the library's place. NaN needs none, since the results are filled with it.
    __device__ bool redone() const { return !has_nan && (has_infinity || extreme_pivot); }
};
