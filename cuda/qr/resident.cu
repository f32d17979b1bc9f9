// QR of a member in its team's room: all of it, or the steps around cuSOLVER.
#include "common/scalar.cuh"
#include "drivers/resident.cuh"
#include "qr/held.cuh"
#include "qr/scaling.cuh"

enum Step { ALL, LOAD, STORE_R, STORE_Q };

// M, N and Q_COLUMNS are the sizes of a member that is held in registers.
template <class T, int DOWN, Step STEP, int M = 0, int N = 0, int Q_COLUMNS = 0>
struct Qr : Sized {
    alignas(8) int ld, q_columns, r_rows, r_place;

    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        using R = Real<T>;
        constexpr int Q_PLACE = 1;
        const Grid<Home::LANES, DOWN> grid{home.team};
        const int k = min(m, n);
        R& health = at<R>(home.room());  // 1, or NaN for a member that is not finite
        T* const taus = &at<T>(home.room()) + 1;
        const auto a = home.template matrix<T>((1 + k) * sizeof(T), ld);
        int* const shifts = &at<int>(a.from(0, max(n, q_columns)).origin);
        if constexpr (STEP == ALL || STEP == LOAD) {
            home.load(MATRIX, m, n, a);
            scale_columns(grid, a, m, n, shifts);  // which changes nothing in Q
            const bool failed = grid.first(n, [&](int j) { return shifts[j] == NOT_FINITE_SHIFT<R>; });
            if (grid.rank() == 0) health = failed ? not_a_number<R>() : 1;
        }
        if constexpr (STEP == ALL) factor_qr<M, N>(grid, a, m, n, taus);
        if constexpr (STEP == ALL || STEP == STORE_R)
            home.store(r_place, r_rows, n, [&](int other, int i, int j) {
                const R undo = power_of_two<R>(home.of_team(other, shifts[j])) * home.of_team(other, health);
                return either(i <= j, home.of_team(other, a(i, j)), T(0)) * undo;
            });
        if (!q_columns) return;
        if constexpr (STEP == ALL) form_q<M, Q_COLUMNS, (M < N ? M : N)>(grid, a, m, q_columns, k, taus);
        if constexpr (STEP == ALL || STEP == STORE_Q)
            home.store(Q_PLACE, m, q_columns, [&](int other, int i, int j) {
                return home.of_team(other, a(i, j)) * home.of_team(other, health);
            });
    }
};
