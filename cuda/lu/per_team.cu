// LU of a matrix in a team's shared memory.
#include "common/divisor.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"
#include "drivers/per_team.cuh"
#include "lu/call.cuh"
#include "lu/careful.cuh"
#include "lu/condition.cuh"
#include "lu/determinant.cuh"
#include "lu/elimination.cuh"
#include "lu/pivots.cuh"
#include "lu/team_factors.cuh"
#include "triangular/sweeps.cuh"

// Where each row lies after the swaps, if they apply.
struct Positions {
    const int* rows;
    bool apply;

    __device__ int operator[](int i) const { return apply ? rows[i] : i; }
};

template <class T, class Shape, int AXES>
struct TeamLu : TeamFactors<T, Shape, AXES> {
    using R = Real<T>;
    using Base = TeamFactors<T, Shape, AXES>;
    using Base::a, Base::call, Base::positions, Base::positions_at, Base::room, Base::swaps, Base::team, Base::worker;

    // Returns whether a pivot is out of range. The swaps of such a member are dropped.
    __device__ bool load_pivots() const {
        const int steps = call.steps();
        team.each(steps, [&](int i) { swaps()[i] = worker.member.integer(call.pivots, i) - 1; });
        const bool bad = team.first(steps, [&](int i) { return !call.valid_pivot(i, swaps()[i] + 1); });
        if (bad) team.each(steps, [&](int i) { swaps()[i] = i; });
        team.sync();
        return bad;
    }

    __device__ __forceinline__ void find_positions() const {
        const int* const swapped = swaps();
        team.each(call.m, [&](int row) {
            if (!call.factored && swapped[0] == NO_SWAPS) return;
            positions()[row] = final_position(row, call.steps(), [=](int step) { return swapped[step]; });
        });
        team.sync();
    }

    // The largest peak and sum of a column.
    __device__ ColumnSize<R> measure(Tile<T> tile, int cols, int exponent = 0) const {
        using S = ColumnSize<R>;
        const auto join = [](S s, S t) { return S{larger_or_nan(s.peak, t.peak), larger_or_nan(s.sum, t.sum)}; };
        S size{0, 0};
        team.each(cols, [&](int j) { size = join(size, measure_column<T>(tile, j, 0, 1, call.n, exponent)); });
        return team.reduce(size, join);
    }

    // Returns the exponent to add to the determinant's.
    __device__ __forceinline__ int settle(bool suspect, int scaling) const {
        return this->each_rare_member(suspect, [&](SharedMember<T> member, int lane) {
            const int own_scaling = Team<WARP>{}.from_lane(scaling, lane);
            return settle_in_shared<Base::HELPERS>(member, call.wanted(), own_scaling);
        });
    }

    // Right-hand sides that fit in the padding of the rows go through the elimination for nothing. That spares the
    // forward sweep and the store of L, unless the screen needs it. Either way gives the same bits.
    __device__ int count_riders() const {
        const int spare = -call.n & Base::LENGTH - 1, cols = worker.tiling.chunk;
        const bool is_plain = call.b != ABSENT && call.settles_suspects() && !call.transpose && !call.conjugate;
        const bool fits = worker.tiling.whole && cols <= spare && call.n < PANEL_COLS<Shape>;
        return Shape::IS_FITTED && is_plain && fits ? cols : 0;
    }

    // The swaps come before the sweeps, or after them for a transpose. Returns the norm of the inverse, for rcond.
    __device__ __forceinline__ R solve(bool failed, bool has_ridden) const {
        const Diagonal forward = has_ridden ? Diagonal::NONE : call.transpose ? Diagonal::ANY : Diagonal::UNIT;
        const Diagonal backward = call.transpose ? Diagonal::UNIT : Diagonal::ANY;
        const Sweeps<T, Shape, AXES> sweeps{
            worker, reinterpret_cast<Divisor<T>*>(room()), forward, backward, call.transpose != worker.tiling.flipped,
            false, has_ridden
        };
        sweeps.prepare();
        R inverse_norm = 0;
        const auto substitute = [&](int cols) {
            sweeps(cols);
            if (call.rcond != ABSENT) inverse_norm = larger_or_nan(inverse_norm, measure(worker.x(), cols).sum);
        };
        const Positions before{positions(), !call.transpose}, after{positions(), call.transpose};
        worker.solve_chunks(failed, substitute, before, after, has_ridden);
        return inverse_norm;
    }

    __device__ void write_factors() const {
        worker.write(call.lu, call.m, call.n, false);
        if (!worker.live()) return;
        team.each(call.steps(), [&](int i) { worker.member.integer(call.pivots, i) = swaps()[i] + 1; });
    }

    __device__ void write_unpacked(bool bad) const {
        const int m = call.m, steps = call.steps(), skip = worker.tiling.scratch_at + positions_at();
        if (call.p_indices && worker.live())
            team.each(m, [&](int row) { worker.member.integer(call.p, row) = positions()[row]; });
#pragma unroll(Shape::IS_FITTED ? 3 : 1)
        for (int part = 0; part < 3; ++part) {
            const bool is_p = part == 0, is_l = part == 1, is_u = part == 2;
            const auto value = [=](int i, int j, T element, Tile<T> tile) {
                if (is_p) return T((&at<int>(reinterpret_cast<char*>(tile.origin), skip))[i] == j);
                return either((i > j) == is_l, element, T(is_l && i == j));
            };
            if (is_p && call.p_indices) continue;
            const int array = either(is_p, call.p, either(is_l, call.l, call.u));
            worker.write(array, is_u ? steps : m, is_p ? m : either(is_l, steps, call.n), bad, value);
        }
    }

    __device__ __forceinline__ void run() const {
        const Member<AXES>& member = worker.member;
        const bool refused = pivots_are_refused(member, call), bad = call.factored && load_pivots();
        const bool leader = worker.live() && team.rank() == 0;
        const bool permutes = call.lu == ABSENT && call.det == ABSENT;
        if (call.factored && permutes) find_positions();
        const int riders = count_riders();
        if (riders) worker.fetch_rhs(a.from(0, call.n), 0, riders, Unmoved{});
        worker.await();
        R norm = 0;
        int scaling = 0, exponent = 0;
        if (call.rcond != ABSENT) {
            scaling = -split(measure(a, call.n).peak).exponent;
            norm = measure(a, call.n, scaling).sum;
            team.sync();
        }
        // Where the positions are enough, swaps are made only by the careful path, if it factors again.
        const Pivoting pivoting{!permutes || !call.settles_suspects(), swaps(), positions()};
        bool needs_screen = false;
        const auto gate = [&] {
            return needs_screen = !Shape::IS_FITTED || this->may_have_suspect(this->measure_rows(false));
        };
        const auto wants_lower = [&] { return !riders || gate(); };
        if (!call.factored) factor<Shape>(team, a, call.m, call.n + riders, call.pivot, pivoting, room(), wants_lower);
        bool may_have_zero = call.zero_fails();
        if (call.settles_suspects()) {
            const bool suspect = (riders ? needs_screen : gate()) && this->has_suspect();
            may_have_zero = team.any(suspect);
            if (may_have_zero) {
                if (!pivoting.keeps_swaps && team.rank() == 0) swaps()[0] = NO_SWAPS;
                exponent = settle(suspect, scaling);
                if (permutes) find_positions();
            }
        }
        const int zero = may_have_zero ? team.first(call.steps(), [&](int i) { return is_zero(a(i, i)); }) : 0;
        const int info = bad ? BAD_PIVOTS : zero;
        worker.report(info);
        if (refused) return;

        if (call.lu != ABSENT) {
            write_factors();
        } else if (call.p != ABSENT) {
            write_unpacked(bad);
        } else if (call.det != ABSENT) {
            Scaled<T> det = product<T>(team, call.n, [&](int i) { return swaps()[i] == i ? a(i, i) : -a(i, i); });
            det.exponent += exponent;
            if (leader) write_determinant(member, call, det, bad);
        } else {
            const R inverse_norm = solve(info != 0, riders && !needs_screen);
            if (leader && call.rcond != ABSENT)
                at<R>(member.start(call.rcond)) = reciprocal_condition(norm, inverse_norm, info, call.n);
        }
    }
};

struct LuPerTeam : Lu {
    template <class T, class Shape, int AXES>
    __device__ __forceinline__ void run(const Worker<T, Shape, AXES>& worker) const {
        TeamLu<T, Shape, AXES>{{worker, *this, worker.team, worker.a()}}.run();
    }
};
