// Cholesky of a matrix in a team's shared memory.
#include "cholesky/call.cuh"
#include "cholesky/panels.cuh"
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/per_team.cuh"
#include "triangular/blocked.cuh"

// Up to here, a row per thread takes fewer instructions than the blocked sweeps, which give each column a thread.
constexpr int FEW_COLUMNS = 2;

// Solves with L, or going backward with L^T, for one column. Each thread brings and gets its row's element.
// A warp passes elements on by shuffles, and to other warps through `x`.
template <bool FORWARD, class T, int LANES, class Divide>
__device__ T sweep_by_rows(Team<LANES> team, Tile<T> l, int n, Divide divide, T own, Tile<T> x) {
    const int i = min(team.rank(), n - 1), panels = (n + PANEL - 1) / PANEL;
#pragma unroll 1
    for (int done = 0; done < panels; ++done) {
        const int first = PANEL * (FORWARD ? done : panels - 1 - done), holder = first / WARP;
        const bool is_open = team.rank() < n && (FORWARD ? i >= first : i < first + PANEL);
        const auto subtract = [&](auto solved) {
            Strip<T> factors = {};
            if (FORWARD && is_open) factors = l.from(0, first).strip(i);
#pragma unroll
            for (int step = 0; step < PANEL; ++step) {
                const int t = FORWARD ? step : PANEL - 1 - step, k = first + t;
                if (n % PANEL && k >= n) continue;
                const T known = solved(k);
                if (FORWARD ? i > k : i < k) own = minus_product(own, FORWARD ? factors[t] : l(k, i), known);
            }
        };
        if (team.warp() == holder) subtract([&](int k) { return team.from_lane(divide(own), k); });
        if constexpr (team.IS_BLOCK) {
            if (is_open && team.warp() == holder) x(i, 0) = divide(own);
            team.sync();
            if (is_open && team.warp() != holder) subtract([&](int k) { return x(k, 0); });
        }
    }
    return divide(own);
}

// conj(A) x = b is A conj(x) = conj(b), and L^H x = y is L^T conj(x) = conj(y).
template <class T, int LANES>
__device__ void solve_by_rows(Team<LANES> team, Tile<T> l, const Cholesky& call, Tile<T> x, int cols) {
    const int n = call.n, i = team.rank();
    const bool conjugates = call.conjugate;
    const T diagonal = i < n ? l(i, i) : T(1);
    const Divisor<T> divisor(diagonal);
    const Real<T> reciprocal = rough_reciprocal(real_part(diagonal));  // enough for a root
    const auto divide = [&](T value) { return call.factored ? divisor.divide(value) : value * reciprocal; };
#pragma unroll 1
    for (int j = 0; j < cols; ++j) {
        T own = i < n ? x(i, j) : T(0);
        own = sweep_by_rows<true>(team, l, n, divide, either(conjugates, conjugate(own), own), x.from(0, j));
        own = sweep_by_rows<false>(team, l, n, divide, conjugate(own), x.from(0, j));
        if (i < n) x(i, j) = either(conjugates, own, conjugate(own));
    }
    team.sync();
}

template <class T, int LANES, int AXES>
__device__ void solve(const Worker<T, LANES, AXES>& worker, const Cholesky& call, bool failed) {
    const Team<LANES> team = worker.team;
    const Tile<T> a = worker.a(), x = worker.x();
    const int n = call.n, i = team.rank();
    Divisor<T>* const divisors = worker.template scratch<Divisor<T>>();
    const bool few = worker.tiling.chunk <= FEW_COLUMNS;
    if (!few) {
#pragma unroll 1
        for (int j = 0; j < (i < n ? i : 0); ++j) a(j, i) = conjugate(a(i, j));
        team.sync();
        prepare_sweeps(team, a, n, false, call.conjugate, divisors);
    }
    // The diagonal is the one part that L and L^H share.
    const auto turn_diagonal = [&](bool conjugates) {
        if (is_complex<T> && i < n) divisors[i] = Divisor<T>(either(conjugates, conjugate(a(i, i)), a(i, i)));
        if (is_complex<T>) team.sync();
    };
    worker.solve_chunks(failed, [&](int cols) {
        if (few) return solve_by_rows(team, a, call, x, cols);
        sweep<true>(team, a, n, true, divisors, x, cols);
        turn_diagonal(true);
        sweep<false>(team, a, n, true, divisors, x, cols);
        turn_diagonal(false);
    });
}

struct CholeskyPerTeam : Cholesky {
    template <class T, int LANES, int AXES> __device__ void run(const Worker<T, LANES, AXES>& worker) const {
        const Team<LANES> team = worker.team;
        const Tile<T> a = worker.a();
        worker.await();
        T diagonal = T(0);
        if (!factored || inverts())
            diagonal = factor_and_invert(team, a, n, !factored, inverts(), worker.template scratch<Divisor<T>>());
        else if (team.rank() < n) diagonal = a(team.rank(), team.rank());
        const int failure = team.first(n, [&](int) { return fails(diagonal); });
        worker.report(failure);
        if (solves()) return solve(worker, *this, failure);
        if (inverts()) multiply_out(team, a, n);
        worker.write(result, n, n, [&](int i, int j) {
            if (!inverts()) return either(failure, not_a_number<T>(), either(i >= j, a(i, j), T(0)));
            const T above = T(0) - a(min(i, j), max(i, j));
            const T element = either((i > j) != conjugate, ::conjugate(above), above);
            return either(failure, not_a_number<T>(), either(i == j, T(real_part(element)), element));
        });
    }
};
