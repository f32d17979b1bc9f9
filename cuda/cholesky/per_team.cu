// Cholesky of a matrix in a team's shared memory.
#include "cholesky/call.cuh"
#include "cholesky/staircase.cuh"
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/per_team.cuh"
#include "triangular/sweeps.cuh"

template <bool FACTORS, bool INVERTS>
struct CholeskyPerTeam : Cholesky {
    // Leaves the factor or the inverse in the tile. Returns an inverse's info.
    template <class Shape, class T> __device__ __forceinline__ int eliminate(Team<Shape::LANES> team, Tile<T> a) const {
        using S = Staircase<T, Shape, FACTORS, INVERTS>;
        T held[S::ROWS][S::COLS] = {};
        const S staircase{team, a, n, held};
        const int failure = staircase.eliminate([&](T pivot) { return fails(pivot); });
        staircase.each_element([&](T element, int i, int j) {
            if (INVERTS) {
                element = T(0) - either(conjugate, ::conjugate(element), element);
                a(j, i) = ::conjugate(element);
            }
            a(i, j) = either(INVERTS && i == j, T(real_part(element)), element);
        });
        team.sync();
        if (INVERTS) return failure;
        team.each(n, [&](int i) { a(i, i) = T(sqrt(real_part(a(i, i)))); });
        team.sync();
        return 0;
    }

    template <class T, class Shape, int AXES>
    __device__ __forceinline__ void run(const Worker<T, Shape, AXES>& worker) const {
        const Tile<T> a = worker.a();
        worker.await();
        int failure = 0;
        if constexpr (FACTORS || INVERTS) failure = eliminate<Shape>(worker.team, a);
        if constexpr (!INVERTS) failure = worker.team.first(n, [&](int i) { return fails(a(i, i)); });
        worker.report(failure);
        if constexpr (INVERTS) {
            worker.write(result, n, n, failure);
        } else if (FACTORS && !solves()) {
            const auto lower = [](int i, int j, T held, Tile<T>) { return either(i >= j, held, T(0)); };
            worker.write(result, n, n, failure, lower);
        } else {
            const Diagonal diagonal = FACTORS ? Diagonal::ROOTS : Diagonal::ANY;
            const Sweeps<T, Shape, AXES> sweeps{
                worker, worker.template scratch<Divisor<T>>(), diagonal, diagonal, worker.tiling.flipped, true
            };
            sweeps.prepare();
            worker.solve_chunks(failure, sweeps);
        }
    }
};
