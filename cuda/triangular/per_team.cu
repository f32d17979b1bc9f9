// A triangular solve in a team's shared memory.
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"
#include "drivers/per_team.cuh"
#include "triangular/sweeps.cuh"

struct TriangularPerTeam : Call {
    template <class T, class Shape, int AXES> __device__ void run(const Worker<T, Shape, AXES>& worker) const {
        const Tile<T> a = worker.a();
        const Diagonal diagonal = unit ? Diagonal::UNIT : Diagonal::ANY;
        const Sweeps<T, Shape, AXES> sweeps{
            worker, worker.template scratch<Divisor<T>>(), upper ? Diagonal::NONE : diagonal,
            upper ? diagonal : Diagonal::NONE, worker.tiling.flipped, false
        };
        worker.await();
        const int zero = unit ? 0 : worker.team.first(n, [&](int i) { return is_zero(a(i, i)); });
        worker.report(zero);
        sweeps.prepare();
        worker.solve_chunks(zero, sweeps);
    }
};
