// What the kernels around cuBLAS and cuSOLVER find out about each matrix of the workspace.
#pragma once

// It starts as zeros.
struct Findings {
    bool has_nan, has_infinity;
    bool extreme_pivot;  // one that a library cannot be trusted to divide by
    bool suspect;        // see suspects.cuh
    int info;
    int exponent;       // to add to the determinant's
    bool call_refused;  // in the first findings alone: the call will raise for its pivots, and must write no result
    double norms[3];    // indexed by `Norm`

    // Whether our own code takes the library's place. NaN needs none, since it spoils the results.
    __device__ bool redone() const { return !has_nan && (has_infinity || extreme_pivot); }
};
enum Norm { PEAK, OF_MATRIX, OF_INVERSE };
