// The steps around cuSOLVER's eigensolvers, which get finite and scaled members. One that they fail on is redone here.
// A room is one matrix without gaps, and a team is at least a warp.
#include "common/scalar.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/eigh_team.cuh"

// The places of three temporaries, each indexed by the item.
constexpr int SCRATCH = 3, FOUND_VALUES = 4, INFO = 5;

template <class T>
struct EighAroundLibrary : Hermitian {
    alignas(8) int scratch_bytes;
    alignas(8) bool is_solved;

    template <class Home> __device__ void run(const Home& home) const {
        using R = Real<T>;
        const auto a = home.template matrix<T>(0, n);
        const EighScratch<T> scratch{home.arrays[SCRATCH] + home.item() * scratch_bytes, n};
        const bool redoes = is_solved && (&at<int>(home.arrays[INFO]))[home.item()];
        if (!is_solved || redoes) {
            const R factor = load(home, Grid<Home::LANES, WARP>{home.team}, a);
            if (home.team.rank() == 0) scratch.undo() = factor;
        }
        if (!is_solved) return;
        if (redoes) decompose<0>(Grid<Home::LANES, 1>{home.team}, a, n, has_vectors, scratch);
        const R* const values = redoes ? scratch.d() : &at<R>(home.arrays[FOUND_VALUES]) + home.item() * n;
        const auto source = [&](int j) { return redoes ? scratch.order()[j] : j; };
        home.store(VALUES, n, 1, [&](int, int j, int) { return values[source(j)] * scratch.undo(); });
        if (!has_vectors) return;
        home.store(VECTORS, n, n, [&](int, int i, int j) { return settled(a(i, source(j)), scratch.undo()); });
    }
};
