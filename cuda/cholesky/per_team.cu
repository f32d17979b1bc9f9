// Cholesky of a matrix in a team's shared memory.
#include "cholesky/call.cuh"
#include "cholesky/held.cuh"
#include "cholesky/panels.cuh"
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/per_team.cuh"
#include "triangular/sweeps.cuh"

template <bool IS_HELD>
struct TeamCholesky : Cholesky {
    template <class T, class Shape, int AXES> __device__ void run(const Worker<T, Shape, AXES>& worker) const {
        const auto team = worker.team;
        const Tile<T> a = worker.a();
        Divisor<T>* const divisors = worker.template scratch<Divisor<T>>();
        worker.await();
        int failure;
        if constexpr (IS_HELD) {
            factor_held<Shape>(team, a, n);
            failure = team.first(n, [&](int i) { return fails(a(i, i)); });
        } else if (!factored || inverts()) {
            const T diagonal = factor_and_invert(team, a, n, !factored, inverts(), divisors);
            failure = team.first(n, [&](int) { return fails(diagonal); });
        } else {
            failure = team.first(n, [&](int i) { return fails(a(i, i)); });
        }
        worker.report(failure);
        if (solves()) {
            const Diagonal diagonal = factored ? Diagonal::ANY : Diagonal::ROOTS;
            const Sweeps<T, Shape, AXES> sweeps{worker, divisors, diagonal, diagonal, worker.tiling.flipped, true};
            sweeps.prepare();
            return worker.solve_chunks(failure, sweeps);
        }
        if (inverts()) multiply_out(team, a, n);
        worker.write(result, n, n, failure, [&](int i, int j, T held, Tile<T> tile) {
            if (!inverts()) return either(i >= j, held, T(0));
            const T above = T(0) - tile(min(i, j), max(i, j));
            const T element = either((i > j) != conjugate, ::conjugate(above), above);
            return either(i == j, T(real_part(element)), element);
        });
    }
};

using CholeskyPerTeam = TeamCholesky<false>;
using HeldCholeskyPerTeam = TeamCholesky<true>;
