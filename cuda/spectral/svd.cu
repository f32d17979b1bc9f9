// The SVD's bodies. A wide matrix is taken as the transpose of a tall one.
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "drivers/resident.cuh"
#include "qr/scaling.cuh"
#include "spectral/svd.cuh"
#include "spectral/sweeps.cuh"

template <class T, int DOWN>
struct SvdCall : Sized {
    using R = Real<T>;
    enum { U = 1, VH = 3 };
    alignas(8) int vectors;  // of the longer ones; 0 for the values alone

    __device__ int rows() const { return max(m, n); }
    __device__ int cols() const { return min(m, n); }

    // Returns what undoes the scaling.
    template <class Home, class Matrix> __device__ R load(const Home& home, Matrix a) const {
        home.load(MATRIX, m, n, m < n ? a.transposed() : a);
        return scale_member(Grid<Home::LANES, DOWN>{home.team}, a, rows(), cols());
    }

    template <int M = 0, int N = 0, int VECTORS = 0, bool HOLDS_BOTH = false, class Home, class Matrix>
    __device__ __forceinline__ R solve(const Home& home, Matrix a, Matrix w, SvdScratch<T> scratch) const {
        const R undo = load(home, a);
        const Grid<Home::LANES, DOWN> grid{home.team};
        const Sweepers<Home::LANES, (M && Home::LANES > 1)> sweepers{int(room_bytes)};
        if (decompose<M, N, VECTORS, HOLDS_BOTH>(grid, sweepers, a, rows(), cols(), vectors, w, scratch)) return undo;
        return not_a_number<R>();
    }

    // Sorts on the way out. A NaN in `undo` makes all NaN.
    template <class Home, class Matrix>
    __device__ __forceinline__ void store(const Home& home, Matrix u, Matrix w, SvdScratch<T> scratch, R undo) const {
        const int k = cols();
        int* const order = reinterpret_cast<int*>(scratch.e);
        R* const sorted = reinterpret_cast<R*>(scratch.turns);
        for (int j = home.team.rank(); j < k; j += Home::LANES) {
            const R own = fabs(scratch.d[j]);
            int place = 0;
            for (int i = 0; i < k; ++i) place += i < j ? fabs(scratch.d[i]) >= own : fabs(scratch.d[i]) > own;
            order[place] = j, sorted[place] = scratch.d[j] * undo;
        }
        const int values = vectors ? U + 1 : 1;
        home.store(values, k, 1, [&](int other, int i, int) { return fabs(home.of_team(other, sorted[i])); });
        if (!vectors) return;
        const auto store_side = [&](bool is_rows, int length, int count, auto entry) {
            const int height = is_rows ? count : length, width = is_rows ? length : count;
            home.store(is_rows ? VH : U, height, width, [&](int other, int i, int j) {
                const int vector = is_rows ? i : j;
                if (!k) return T(i == j);
                const R value = home.of_team(other, sorted[min(vector, k - 1)]);
                const int source = vector < k ? home.of_team(other, order[vector]) : vector;
                return either(is_nan(value), not_a_number<T>(), entry(other, is_rows ? j : i, source, value));
            });
        };
        store_side(m < n, rows(), vectors, [&](int other, int i, int j, R) { return home.of_team(other, u(i, j)); });
        store_side(m >= n, k, k, [&](int other, int i, int j, R value) {
            return home.of_team(other, w(i, j)) * copysign(R(1), value);
        });
    }
};

// All in one launch. A room holds the scratch, W, and the matrix, which becomes U.
// HELD are the first parameters of `decompose`.
template <class T, int DOWN, int... HELD>
struct Svd : SvdCall<T, DOWN> {
    alignas(8) int ld, w_ld, w_at, a_at;

    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        const auto a = home.template matrix<T>(a_at, ld), w = home.template matrix<T>(w_at, w_ld);
        const SvdScratch<T> scratch(home.room(), this->cols());
        this->store(home, a, w, scratch, this->template solve<HELD...>(home, a, w, scratch));
    }
};

// The steps before and after cuSOLVER, with a block for each member. Its batched routine needs arrays without gaps, so
// the workspace is divided into those, and not into rooms.
template <class T, bool BEFORE>
struct SvdStep : SvdCall<T, WARP> {
    using R = Real<T>;
    enum { SCRATCH, COPY, LEFT, RIGHT, VALUES, UNDO, INFO, PARTS };
    alignas(8) bool gives_v;  // and not V^H
    struct {
        Index at, pitch;
    } parts[PARTS];

    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        const int rows = this->rows(), k = this->cols();
        const auto part = [&](int which) {
            return home.room() + parts[which].at + blockIdx.x * (parts[which].pitch - this->room_bytes);
        };
        const auto matrix = [&](int which, Index ld) {
            return Strided<T>{part(which), sizeof(T), ld * Index(sizeof(T))};
        };
        if constexpr (BEFORE) {
            const R undo = this->load(home, matrix(COPY, rows));
            if (home.team.rank() == 0) at<R>(part(UNDO)) = undo, at<int>(part(INFO)) = 1;
        } else {
            const Strided<T> u = matrix(this->vectors ? LEFT : COPY, rows), right = matrix(RIGHT, k);
            const Strided<T> w = gives_v ? right : right.transposed();
            const SvdScratch<T> scratch(part(SCRATCH), k);
            R undo = at<R>(part(UNDO));
            bool failed = at<int>(part(INFO));  // the library has not converged, or has not been asked
            if (!failed) {
                const auto screen = [&](auto value) { return failed |= exponent_of(value) > EXPONENT_BIAS<R>, value; };
                each_index(home.team, 0, k, [&](int j) { scratch.d[j] = screen(at<R>(part(VALUES), j * sizeof(R))); });
                each_index(home.team, u, rows, this->vectors, [&](int i, int j) { screen(u(i, j)); });
                each_index(home.team, w, k, this->vectors ? k : 0, [&](int i, int j) {
                    w(i, j) = either(gives_v, conjugate(screen(w(i, j))), w(i, j));
                });
            }
            if (home.team.any(failed)) undo = this->solve(home, u, w, scratch);
            this->store(home, u, w, scratch, undo);
        }
    }
};
