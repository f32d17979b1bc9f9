// The eigenproblem of a matrix in a team's shared memory. A room holds the scratch, and then the matrix.
#include "common/scalar.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/eigh_team.cuh"

template <class T, int N>
struct EighInTeam : Hermitian {
    template <class Home> __device__ void run(const Home& home) const {
        const Grid<Home::LANES, 1> grid{home.team};
        const EighScratch<T> scratch{home.room(), n};
        const auto a = home.template matrix<T>((4 * n + 2) * sizeof(Real<T>) + n * sizeof(T), ld);
        const Real<T> factor = load(home, grid, a);
        decompose<N>(grid, a, n, has_vectors, scratch);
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
