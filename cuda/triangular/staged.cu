// The steps around a library's triangular solve.
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/staged.cuh"
#include "drivers/status.cuh"
#include "triangular/careful.cuh"

// Reports a zero on a given diagonal, and looks for extreme elements on it.
struct Inspect : Call {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int) const {
        const Strided<T> a = staged.original();
        const int zero = team.first(unit ? 0 : n, [&](int i) { return is_zero(a(i, i)); });
        const bool extreme = team.first(unit || zero ? 0 : n, [&](int i) { return !is_moderate(a(i, i)); });
        if (team.lane() == 0) staged.status().info = zero, staged.status().extreme_pivot = extreme;
        staged.member.report(zero, team.lane(), WARP);
    }
};

struct Redo : Call {
    __device__ bool takes(const Status& status) const { return status.redone(); }

    template <class T, int AXES>
    __device__ void run(Team<MAX_THREADS> team, const Staged<T, AXES>& staged, char*) const {
        solve_again(team, staged, [&](Strided<T> columns, int cols) {
            sweep_unblocked(team, staged.original(), n, !upper, !unit, columns, cols);
        });
    }
};
