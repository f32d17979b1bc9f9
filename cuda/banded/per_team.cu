// A wide system to each warp or block, as LAPACK's gbtf2 and gbtrs have it, in shared memory or in the team's scratch.
// Where few matrices have many right-hand sides, `shares` teams factor the same one and divide its columns.
#include "banded/systems.cuh"
#include "common/divisor.cuh"
#include "common/strided.cuh"

struct Division {
    Index room, shares;
    alignas(8) int columns;  // at a time
};

template <class T, int LANES>
__device__ void subtract_outer(Team<LANES> team, Strided<T> c, Strided<T> left, Strided<T> top, int rows, int cols) {
    rank_one_update(team, c, left, top, rows, cols, [](T old, T a, T b) { return eliminated(old, a, b); });
}

// Overwrites the band with L and U. Returns the first zero pivot, counting from 1, or 0.
template <class T, int LANES>
__device__ int factor(Team<LANES> team, Strided<T> a, int* pivots, int n, int lower, int upper) {
    struct Candidate {
        Real<T> size;
        int row;
    };
    int reach = 0;  // the last column of U that swaps may have filled
#pragma unroll 1
    for (int j = 0; j < n; ++j) {
        const int below = min(lower, n - 1 - j);
        Candidate best = {pivot_size(a(j, j)), 0};
#pragma unroll 1
        for (int i = 1 + team.rank(); i <= below; i += team.size())
            if (pivot_size(a(j + i, j)) > best.size) best = {pivot_size(a(j + i, j)), i};
        best = team.reduce(best, [](Candidate one, Candidate other) {
            return other.size > one.size || (other.size == one.size && other.row < one.row) ? other : one;
        });
        const T pivot = a(j + best.row, j);
        team.sync();
        if (is_zero(pivot)) return j + 1;
        if (team.rank() == 0) pivots[j] = best.row;
        reach = max(reach, j + best.row + min(upper, n - 1 - j - best.row));
        swap_rows(team, a.from(j, j), reach - j + 1, 0, best.row);
        const Divisor<T> divisor(pivot);
        each_index(team, 1, below + 1, [&](int i) { a(j + i, j) = divisor.divide(a(j + i, j)); });
        subtract_outer(team, a.from(j + 1, j + 1), a.from(j + 1, j), a.from(j, j + 1), below, reach - j);
    }
    return 0;
}

template <class T, int LANES>
__device__ void substitute(
    Team<LANES> team, Strided<T> a, const int* pivots, int n, int lower, int upper, Strided<T> x, int nrhs
) {
#pragma unroll 1
    for (int j = 0; j < n; ++j) {
        swap_rows(team, x.from(j, 0), nrhs, 0, pivots[j]);
        subtract_outer(team, x.from(j + 1, 0), a.from(j + 1, j), x.from(j, 0), min(lower, n - 1 - j), nrhs);
    }
#pragma unroll 1
    for (int j = n - 1; j >= 0; --j) {
        const int top = max(j - lower - upper, 0);
        each_index(team, 0, nrhs, [&](int column) { x(j, column) = Divisor<T>(a(j, j)).divide(x(j, column)); });
        subtract_outer(team, x.from(top, 0), a.from(top, j), x.from(j, 0), j - top, nrhs);
    }
}

template <class T, int THREADS, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(THREADS, 1) void per_team(
    GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, Division division, SYSTEM_ARRAYS
) {
    extern __shared__ __align__(16) char shared[];
    __shared__ __align__(16) char mailbox[THREADS / WARP * 16];
    const Team<THREADS> team = {mailbox};
    const Arrays arrays = GIVEN_ARRAYS;
    const Index leap = division.shares * division.columns;
    constexpr Index SIZE = sizeof(T);
    const int n = call.n, lower = call.lower, upper = call.upper, width = 2 * lower + upper + 1;
    char* const room = scratch ? scratch + blockIdx.x * division.room : shared;
    // Each row of the band starts one column further right, which a row stride one short of the width undoes.
    const Strided<T> band = {room, width * SIZE, SIZE}, a = {room + lower * SIZE, (width - 1) * SIZE, SIZE};
    const Strided<T> work = {room + n * band.row, division.columns * SIZE, division.columns > 1 ? SIZE : 0};
    int* const pivots = reinterpret_cast<int*>(work.origin + n * work.row);
#pragma unroll 1
    for (Index item = blockIdx.x; item < call.members.count * division.shares; item += gridDim.x) {
        const Index member = item / division.shares, share = item % division.shares;
        each_index(team, band, n, width, [&](int i, int slot) {
            const int k = slot - lower;
            const bool given = k <= upper && -i <= k && k < n - i;
            band(i, slot) = given ? at<T>(call.diagonal(arrays, member, k), i * call.steps[array_of(k)]) : T(0);
        });
        const int info = factor(team, a, pivots, n, lower, upper);
        const bool infinite = team.first(n, [&](int i) { return is_infinite(a(i, i)); });
        const bool fails =
            info || (infinite && !team.any(call.template has_nonfinite<T>(arrays, member, team.rank(), THREADS)));
        if (share == 0) call.report(arrays, member, info, team.rank(), team.size());
#pragma unroll 1
        for (Index first = share * division.columns; first < call.columns.count; first += leap) {
            const int nrhs = min(call.columns.count - first, Index(division.columns));
            const auto element = [&](bool of_x, int i, int column) -> T& {
                return at<T>(call.column(arrays, member, first + column, of_x), i * call.steps[RHS + of_x]);
            };
            each_index(team, work, n, nrhs, [&](int i, int column) { work(i, column) = element(false, i, column); });
            if (!fails) substitute(team, a, pivots, n, lower, upper, work, nrhs);
            each_index(team, work, n, nrhs, [&](int i, int column) {
                element(true, i, column) = either(fails, not_a_number<T>(), work(i, column));
            });
        }
    }
}
