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

template <class T, class Shape, int AXES, bool FACTORS, bool SOLVES>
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
            return settle_in_shared<Base::HELPERS, SOLVES>(member, call.wanted(), own_scaling);
        });
    }

    // Right-hand sides beside the matrix go through the elimination with it. That spares the forward sweep, and L,
    // unless the screen needs it. Either way gives the same bits.
    __device__ int riders() const { return Shape::IS_FITTED && worker.tiling.beside ? worker.tiling.chunk : 0; }

    // Returns whether a member of the warp or block took the careful path, and the exponent for its determinant.
    __device__ __forceinline__ bool factor(int scaling, int& exponent) const {
        using E = Elimination<T, Shape>;
        const E elimination{
            team, a, call.m, call.n + riders(), call.pivot, swaps(), reinterpret_cast<typename E::Moves*>(room())
        };
        bool needs_screen = false;
        elimination.run([&] {
            if (!call.settles_suspects()) return true;
            needs_screen = !Shape::IS_FITTED || this->may_have_suspect(this->measure_rows(false));
            return needs_screen || (!riders() && call.det == ABSENT);
        });
        const bool suspect = needs_screen && this->has_suspect(), is_careful = needs_screen && team.any(suspect);
        if (is_careful) exponent = settle(suspect, scaling);
        return is_careful;
    }

    // The swaps come before the sweeps, or after them for a transpose. Returns the norm of the inverse, for rcond.
    __device__ __forceinline__ R solve(bool failed, bool has_ridden) const {
        const Diagonal forward = has_ridden ? Diagonal::NONE : call.transpose ? Diagonal::ANY : Diagonal::UNIT;
        const Diagonal backward = call.transpose ? Diagonal::UNIT : Diagonal::ANY;
        const Sweeps<T, Shape, AXES> sweeps{
            worker, reinterpret_cast<Divisor<T>*>(room()), forward, backward, call.transpose != worker.tiling.flipped,
            false
        };
        sweeps.prepare();
        R inverse_norm = 0;
        const auto substitute = [&](int cols) {
            sweeps(cols);
            if (FACTORS && call.rcond != ABSENT)
                inverse_norm = larger_or_nan(inverse_norm, measure(worker.x(), cols).sum);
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
        const bool refused = !FACTORS && pivots_are_refused(member, call), bad = !FACTORS && load_pivots();
        const bool leader = worker.live() && team.rank() == 0, permutes = SOLVES || call.p != ABSENT;
        if (riders()) worker.fetch_rhs(0, riders(), Unmoved{});
        if (!FACTORS && permutes) find_positions();
        worker.await();
        R norm = 0;
        int scaling = 0, exponent = 0;
        bool may_have_zero = call.zero_fails();
        if constexpr (FACTORS) {
            if (SOLVES && call.rcond != ABSENT) {
                scaling = -split(measure(a, call.n).peak).exponent;
                norm = measure(a, call.n, scaling).sum;
                team.sync();
            }
            may_have_zero = factor(scaling, exponent) || !call.settles_suspects();
        }
        const bool has_ridden = riders() && !may_have_zero;
        if (FACTORS && permutes && !has_ridden) find_positions();
        const int zero = may_have_zero ? team.first(call.steps(), [&](int i) { return is_zero(a(i, i)); }) : 0;
        const int info = bad ? BAD_PIVOTS : zero;
        worker.report(info);
        if (refused) return;

        if constexpr (SOLVES) {
            const R inverse_norm = solve(info != 0, has_ridden);
            if (leader && FACTORS && call.rcond != ABSENT)
                at<R>(member.start(call.rcond)) = reciprocal_condition(norm, inverse_norm, info, call.n);
        } else if (FACTORS && call.lu != ABSENT) {
            write_factors();
        } else if (call.p != ABSENT) {
            write_unpacked(bad);
        } else {
            Scaled<T> det = product<T>(team, call.n, [&](int i) { return swaps()[i] == i ? a(i, i) : -a(i, i); });
            det.exponent += exponent;
            if (leader) write_determinant(member, call, det, bad);
        }
    }
};

template <bool FACTORS, bool SOLVES>
struct LuPerTeam : Lu {
    template <class T, class Shape, int AXES>
    __device__ __forceinline__ void run(const Worker<T, Shape, AXES>& worker) const {
        TeamLu<T, Shape, AXES, FACTORS, SOLVES>{{worker, *this, worker.team, worker.a()}}.run();
    }
};
