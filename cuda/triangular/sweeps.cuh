// A team's sweeps over the right-hand sides, by whichever method suits their number.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/per_team.cuh"
#include "triangular/blocked.cuh"
#include "triangular/by_rows.cuh"

// Solves with the lower and then the upper triangle of the tile, or of its transpose. If `hermitian`, the upper one is
// the conjugate transpose of the lower one. Many columns may rearrange the tile.
template <class T, class Shape, int AXES>
struct Sweeps {
    const Worker<T, Shape, AXES>& worker;
    Divisor<T>* divisors;  // room for one to a row
    Diagonal forward, backward;
    bool transposed, hermitian;

    // A barrier must follow.
    __device__ void prepare() const {
        if constexpr (Shape::BY_ROWS) return;
        const Tile<T> a = worker.a();
        const bool conjugates = worker.member.call.conjugate;
        const auto op = [](bool asked, T value) { return either(asked, conjugate(value), value); };
        worker.team.each(worker.member.call.n, [&](int i) {
#pragma unroll 1
            for (int j = 0; j < (transposed || conjugates || hermitian ? i : 0); ++j) {
                const T below = op(conjugates, transposed ? a(j, i) : a(i, j));
                a(j, i) = hermitian ? conjugate(below) : op(conjugates, transposed ? a(i, j) : a(j, i));
                a(i, j) = below;
            }
            divisors[i] = Divisor<T>(op(conjugates, a(i, i)));
        });
    }

    __device__ __forceinline__ void operator()(int cols) const {
        if (Shape::LANES < WARP) cols = worker.tiling.chunk;  // the teams of a warp must take the same branches
        if constexpr (Shape::BY_ROWS) solve_by_rows(cols);
        else solve_blocked(cols);
    }

    // conj(A) x = b is A conj(x) = conj(b), and L^H x = y is L^T conj(x) = conj(y).
    __device__ __forceinline__ void solve_by_rows(int cols) const {
        const Call& call = worker.member.call;
        T held[Shape::ROWS];
        Column<T, Shape::LANES, Shape::ROWS, Shape::IS_FITTED> column{worker.team, call.n, held};
#pragma unroll 1
        for (int first = 0; first < (call.n ? cols : 0); first += worker.team.warps()) {
            const int j = first + worker.team.warp();
            if (j < cols) {
                column.load(worker.x().from(0, j));
                column.conjugate_if(call.conjugate);
                if (forward != Diagonal::NONE) column.template sweep<true>(worker.a(), transposed, forward);
                column.conjugate_if(hermitian);
                if (backward != Diagonal::NONE)
                    column.template sweep<false>(worker.a(), transposed != hermitian, backward);
                column.conjugate_if(call.conjugate != hermitian);
            }
            if (Shape::IS_FITTED && worker.tiling.beside) worker.team.sync();  // a row's last vector may include X
            if (j < cols) column.store(worker.x().from(0, j));
            worker.team.sync();
        }
    }

    __device__ __forceinline__ void solve_blocked(int cols) const {
        const auto team = worker.team;
        const Tile<T> a = worker.a(), x = worker.x();
        const int n = worker.member.call.n;
        // The diagonal is the one part that L and L^H share.
        const auto conjugate_divisors = [&] {
            if (!is_complex<T> || !hermitian) return;
            team.each(n, [&](int i) { divisors[i].turn = conjugate(divisors[i].turn); });
            team.sync();
        };
        if (forward != Diagonal::NONE) sweep<true>(team, a, n, n, forward != Diagonal::UNIT, divisors, x, cols);
        conjugate_divisors();
        if (backward != Diagonal::NONE) sweep<false>(team, a, n, n, backward != Diagonal::UNIT, divisors, x, cols);
        conjugate_divisors();
    }
};
