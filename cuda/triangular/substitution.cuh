// Substitution with triangles that lie in global memory. Each is lower: an upper one has its strides negated.
#pragma once
#include "common/async.cuh"
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"

// Up to SIZE rows of a triangle in shared memory, by columns, with zeros for all that is not below the diagonal.
template <class T, int SIZE>
struct alignas(16) Triangle {
    T columns[SIZE][SIZE + 16 / sizeof(T)];
    Divisor<T> divisors[SIZE];

    // By the whole block, which must then await its fetches and meet at a barrier.
    __device__ void load(Strided<T> a, int n, bool unit) {
        const bool down = a.runs_down();
        for (int index = threadIdx.x; index < SIZE * SIZE; index += blockDim.x) {
            const int i = down ? index % SIZE : index / SIZE, j = down ? index / SIZE : index % SIZE;
            if (j < i && i < n) fetch(&columns[j][i], reinterpret_cast<char*>(&a(i, j)));
            else columns[j][i] = T(0);
        }
        if (!unit && threadIdx.x < n) divisors[threadIdx.x] = Divisor<T>(a(threadIdx.x, threadIdx.x));
    }
};

// Solves for one column of any length, 32 rows at a time: the whole block subtracts what is known, and then one warp
// substitutes. It ends with a barrier.
template <int LANES, class T>
__device__ void substitute_column(Team<LANES> team, Strided<T> a, int n, bool unit, Strided<T> x) {
    __shared__ Triangle<T, WARP> triangle;
    __shared__ T sums[LANES / WARP][WARP + 1];
    // A row's terms are divided among as many threads as there are warps, such that neighbours read neighbours.
    const int shares = team.warps(), row = a.runs_down() ? team.lane() : team.rank() / shares;
    const int share = a.runs_down() ? team.warp() : team.rank() % shares;
#pragma unroll 1
    for (int first = 0; first < n; first += WARP) {
        const int rows = min(n - first, WARP), known = row < rows ? first : 0;
        T sum = T(0), own = team.rank() < rows ? x(first + team.rank(), 0) : T(0);
        triangle.load(a.from(first, first), rows, unit);
#pragma unroll(sizeof(T) > 8 ? 4 : 8)
        for (int j = share; j < known; j += shares) sum = minus_product(sum, a(first + row, j), x(j, 0));
        sums[share][row] = sum;
        await_fetches();
        team.sync();
        if (team.warp() == 0) {
            for (int other = 0; other < shares; ++other) own = own + sums[other][team.lane()];
#pragma unroll 4
            for (int j = 0; j < rows; ++j) {
                T solved = team.from_lane(own, j);
                if (!unit) solved = triangle.divisors[j].divide(solved);
                const T reduced = minus_product(own, triangle.columns[j][team.lane()], solved);
                own = either(team.lane() > j, reduced, either(team.lane() == j, solved, own));
            }
            if (team.lane() < rows) x(first + team.lane(), 0) = own;
        }
        team.sync();
    }
}
