// QR of a member in its team's room: all of it, or the steps around cuSOLVER.
#include "common/scalar.cuh"
#include "drivers/resident.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"

enum Step { ALL, LOAD, STORE_R, STORE_Q };

template <class T, int DOWN, Step STEP>
struct Qr : Sized {
    alignas(8) int ld, q_columns, r_rows, r_place;

    template <class Home> __device__ void run(const Home& home) const {
        using R = Real<T>;
        // Reflectors scale themselves, so only members near the ends of the range need it.
        constexpr int REACH = EXPONENT_BIAS<R> - 2 * FRACTION_BITS<R>, Q_PLACE = 1;
        const Grid<Home::LANES, DOWN> grid{home.team};
        const int k = min(m, n);
        R& undo = at<R>(home.room());
        T* const taus = &at<T>(home.room()) + 1;
        const auto a = home.template matrix<T>((1 + k) * sizeof(T), ld);
        if constexpr (STEP == ALL || STEP == LOAD) {
            home.load(MATRIX, m, n, a);
            const R factor = scale_member(grid, a, m, n, REACH);
            if (grid.rank() == 0) undo = factor;
        }
        if constexpr (STEP == ALL) factor_qr(grid, a, m, n, taus);
        if constexpr (STEP == ALL || STEP == STORE_R)
            home.store(r_place, r_rows, n, [&](int other, int i, int j) {
                return either(i <= j, home.of_team(other, a(i, j)), T(0)) * home.of_team(other, undo);
            });
        if (!q_columns) return;
        if constexpr (STEP == ALL) form_q(grid, a, m, q_columns, k, taus);
        if constexpr (STEP == ALL || STEP == STORE_Q)
            home.store(Q_PLACE, m, q_columns, [&](int other, int i, int j) {
                return either(is_nan(home.of_team(other, undo)), not_a_number<T>(), home.of_team(other, a(i, j)));
            });
    }
};
