// The steps around a library's triangular solve.
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/staged.cuh"
#include "drivers/status.cuh"
#include "triangular/careful.cuh"

struct Redo : Call {
    __device__ bool takes(const Status& status) const { return status.redone(); }

    template <class T, int AXES>
    __device__ void run(Team<MAX_THREADS> team, const Staged<T, AXES>& staged, char*) const {
        solve_again(team, staged, [&](Strided<T> columns, int cols) {
            sweep_unblocked(team, staged.original(), n, !upper, !unit, columns, cols);
        });
    }
};
