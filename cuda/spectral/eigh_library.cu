// The steps around cuSOLVER's eigensolvers, which get finite and scaled members. One that they fail on is redone here.
// A team is at least a warp. Several share a large member, as one block would take about as long as the library.
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "qr/scaling.cuh"
#include "spectral/eigh.cuh"
#include "spectral/eigh_team.cuh"
#include "spectral/sweeps.cuh"

enum { SCRATCH = 3, MATRICES, FOUND_VALUES, INFO };  // the places of the temporaries, each indexed by the member
enum { MEASURE, LOAD, REDO, STORE };

// The library computes in the type `Working`.
template <class T, class Working>
struct EighAroundLibrary : Hermitian {
    alignas(8) int scratch_bytes, step;

    template <class Home> __device__ void run(const Home& home) const {
        using R = Real<T>;
        const auto team = home.team;
        const Index member = home.item() / home.batch.shares;
        const int shares = home.batch.shares, share = home.item() - member * shares;
        const Strided<Working> lent{
            home.arrays[MATRICES] + member * room_bytes, sizeof(Working), n * Index(sizeof(Working))
        };
        const Strided<T> a{lent.origin, sizeof(T), n * Index(sizeof(T))};  // in its place, for a member that is redone
        const EighScratch<T> scratch{home.arrays[SCRATCH] + member * scratch_bytes, n};
        Real<Working>* const values = &at<Real<Working>>(home.arrays[FOUND_VALUES]) + member * n;
        int* const exponents = reinterpret_cast<int*>(values);  // the largest of each share, until the library runs
        const bool has_failed = step >= REDO && (&at<int>(home.arrays[INFO]))[member];

        const auto each_own = [&](int array, auto visit) {
            const bool down = home.runs_down(array);
#pragma unroll 1
            for (int far = share * team.warps() + team.warp(); far < n; far += shares * team.warps())
#pragma unroll 1
                for (int near = team.lane(); near < n; near += WARP) visit(down ? near : far, down ? far : near);
        };
        const auto given = [&](int i, int j) { return as_read(home.template element<T>(MATRIX, 0, i, j), i, j); };
        const auto larger = [](int x, int y) { return max(x, y); };
        int largest = -EXPONENT_BIAS<R>;
        if (step == MEASURE) {
            each_own(MATRIX, [&](int i, int j) { largest = max(largest, exponent_of(given(i, j))); });
            largest = team.reduce(largest, larger);
            if (team.rank() == 0) exponents[share] = largest;
        } else if (step == LOAD) {
            team.each(shares, [&](int other) { largest = max(largest, exponents[other]); });
            const Scale<R> scale(team.reduce(largest, larger));
            each_own(MATRIX, [&](int i, int j) { lent(i, j) = Working(scale.apply(given(i, j))); });
            if (share == 0 && team.rank() == 0) scratch.undo() = scale.undo();
        } else if (step == REDO && has_failed && share == 0) {
            load(home, Grid<Home::LANES, WARP>{team}, a);
            decompose(Grid<Home::LANES, 1>{team}, Sweepers<Home::LANES>{}, a, n, has_vectors, scratch);
        } else if (step == STORE) {
            const R undo = scratch.undo();
            team.each(share ? 0 : n, [&](int j) {
                const R value = has_failed ? scratch.d()[scratch.order()[j]] : R(values[j]);
                home.template element<R>(VALUES, 0, j, 0) = value * undo;
            });
            if (!has_vectors) return;
            each_own(VECTORS, [&](int i, int j) {
                const T element = has_failed ? T(a(i, scratch.order()[j])) : T(lent(i, j));
                home.template element<T>(VECTORS, 0, i, j) = settled(element, undo);
            });
        }
    }
};
