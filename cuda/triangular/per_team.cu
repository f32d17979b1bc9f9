// A triangular solve in a team's shared memory.
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"
#include "drivers/per_team.cuh"
#include "triangular/blocked.cuh"

struct TriangularPerTeam : Call {
    template <class T, int LANES, int AXES> __device__ void run(const Worker<T, LANES, AXES>& worker) const {
        const Tile<T> a = worker.a();
        Divisor<T>* const divisors = worker.template scratch<Divisor<T>>();
        worker.await();
        const int zero = unit ? 0 : worker.team.first(n, [&](int i) { return is_zero(a(i, i)); });
        worker.report(zero);
        prepare_sweeps(worker.team, a, n, false, conjugate, divisors);
        worker.solve_chunks(zero, [&](int cols) {
            if (upper) sweep<false>(worker.team, a, n, !unit, divisors, worker.x(), cols);
            else sweep<true>(worker.team, a, n, !unit, divisors, worker.x(), cols);
        });
    }
};
