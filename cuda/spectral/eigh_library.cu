// The steps around cuSOLVER's eigensolvers, which get finite and scaled members. A room is one matrix without gaps,
// and a team is at least a warp.
#include "common/scalar.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"

// The places of three temporaries, each indexed by the item.
constexpr int FOUND_VALUES = 3, UNDO = 4, INFO = 5;

template <class T>
struct EighAroundLibrary : Hermitian {
    alignas(8) bool is_solved;

    template <class Home> __device__ void run(const Home& home) const {
        using R = Real<T>;
        const auto a = home.template matrix<T>(0, n);
        R* const factors = &at<R>(home.arrays[UNDO]);
        if (!is_solved) {
            const R factor = load(home, Grid<Home::LANES, WARP>{home.team}, a);
            if (home.team.rank() == 0) factors[home.item()] = factor;
            return;
        }
        const R undo = (&at<int>(home.arrays[INFO]))[home.item()] ? not_a_number<R>() : factors[home.item()];
        const R* const values = &at<R>(home.arrays[FOUND_VALUES]) + home.item() * n;
        home.store(VALUES, n, 1, [&](int, int i, int) { return values[i] * undo; });
        if (has_vectors) home.store(VECTORS, n, n, [&](int, int i, int j) { return settled(a(i, j), undo); });
    }
};
