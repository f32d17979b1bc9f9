// The kernels of a blocked triangular solve.
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "triangular/substitution.cuh"

struct Layout {
    Index spacing, row, col;  // in bytes

    template <class T> __device__ Strided<T> member(char* base, Index index) const {
        return {base + index * spacing, row, col};
    }
};

struct Substitution {
    Layout a, x;
    Index cols;
    alignas(8) int n;
    alignas(8) unsigned blocks;  // for each member
    alignas(8) bool unit;
};

// For many columns and at most SIZE rows. A thread solves for one column in registers.
template <class T, int SIZE>
__global__ void __launch_bounds__(MAX_THREADS) substitute_rows(GRID_CONSTANT Substitution call, char* as, char* xs) {
    __shared__ Triangle<T, SIZE> triangle;
    const unsigned member = blockIdx.x / call.blocks;
    const Index column = Index(blockIdx.x - member * call.blocks) * blockDim.x + threadIdx.x;
    char* const x = xs + member * call.x.spacing + column * call.x.col;
    const int n = column < call.cols ? call.n : 0;
    T held[SIZE];
#pragma unroll
    for (int i = 0; i < SIZE; ++i) held[i] = i < n ? at<T>(x, i * call.x.row) : T(0);
    triangle.load(call.a.member<T>(as, member), call.n, call.unit);
    await_fetches();
    __syncthreads();
#pragma unroll
    for (int j = 0; j < SIZE; ++j) {
        if (j >= n) break;
        if (!call.unit) held[j] = triangle.divisors[j].divide(held[j]);
        at<T>(x, j * call.x.row) = held[j];
#pragma unroll
        for (int i = j + 1; i < SIZE; ++i) held[i] = minus_product(held[i], triangle.columns[j][i], held[j]);
    }
}

// For few columns and any number of rows. A block solves for one.
template <class T, int THREADS>
__global__ void __launch_bounds__(THREADS, THREADS > MAX_THREADS ? 1 : 3) substitute_columns(
    GRID_CONSTANT Substitution call, char* as, char* xs
) {
    const unsigned member = blockIdx.x / call.blocks;
    const Strided<T> x = call.x.member<T>(xs, member).from(0, blockIdx.x - member * call.blocks);
    substitute_column(Team<THREADS>{}, call.a.member<T>(as, member), call.n, call.unit, x);
}
