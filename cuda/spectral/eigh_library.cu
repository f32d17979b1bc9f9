// The steps around cuSOLVER's eigensolvers, which get finite and scaled members. A room is one matrix without gaps.
#include "common/scalar.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"

// The places of three temporaries, each indexed by the item.
constexpr int FOUND_VALUES = 3, UNDO = 4, INFO = 5;

template <class T>
struct EighBeforeLibrary : Hermitian {
    template <class Home> __device__ void run(const Home& home) const {
        const Grid<Home::LANES, Home::LANES < WARP ? Home::LANES : WARP> grid{home.team};
        const Real<T> undo = load(home, grid, home.template matrix<T>(0, n));
        if (grid.rank() == 0 && home.live()) (&at<Real<T>>(home.arrays[UNDO]))[home.item()] = undo;
    }
};

template <class T>
struct EighAfterLibrary : Hermitian {
    template <class Home> __device__ void run(const Home& home) const {
        using R = Real<T>;
        const auto z = home.template matrix<T>(0, n);
        const auto undo = [&](int other) {
            const Index item = home.first + other;
            return (&at<int>(home.arrays[INFO]))[item] ? not_a_number<R>() : (&at<R>(home.arrays[UNDO]))[item];
        };
        home.store(VALUES, n, 1, [&](int other, int i, int) {
            return (&at<R>(home.arrays[FOUND_VALUES]))[(home.first + other) * n + i] * undo(other);
        });
        if (!has_vectors) return;
        home.store(VECTORS, n, n, [&](int other, int i, int j) {
            return settled(home.of_team(other, z(i, j)), undo(other));
        });
    }
};
