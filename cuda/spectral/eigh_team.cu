// The eigenproblem of a matrix in a team's shared memory. A room holds the scratch, and then the matrix.
#include "common/scalar.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/eigh_team.cuh"
#include "spectral/sweeps.cuh"

template <class T, int ROTATED, int DOWN = 1, int N = 0>
struct EighInTeam : Hermitian {
    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        const Grid<Home::LANES, DOWN> grid{home.team};
        const EighScratch<T> scratch{home.room(), n};
        const auto a = home.template matrix<T>((4 * n + 2) * sizeof(Real<T>) + n * sizeof(T), ld);
        const Real<T> factor = load(home, Grid<Home::LANES, 1>{home.team}, a);
        decompose<N, ROTATED>(grid, Sweepers<Home::LANES, N != 0>{int(room_bytes)}, a, n, has_vectors, scratch);
        if (grid.rank() == 0) scratch.undo() = factor;
        const auto source = [&](int other, int j) { return home.of_team(other, scratch.order()[j]); };
        home.store(VALUES, n, 1, [&](int other, int j, int) {
            return home.of_team(other, scratch.d()[source(other, j)]) * home.of_team(other, scratch.undo());
        });
        if (!has_vectors) return;
        home.store(VECTORS, n, n, [&](int other, int i, int j) {
            return settled(home.of_team(other, a(i, source(other, j))), home.of_team(other, scratch.undo()));
        });
    }
};
