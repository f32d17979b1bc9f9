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
#include "lu/suspects.cuh"
#include "triangular/sweeps.cuh"

// Where each row lies after the swaps, if they apply.
struct Positions {
    const int* rows;
    bool apply;

    __device__ int operator[](int i) const { return apply ? rows[i] : i; }
};

template <class T, class Shape, int AXES>
struct TeamLu {
    using R = Real<T>;
    static constexpr int LANES = Shape::LANES;
    const Worker<T, Shape, AXES>& worker;
    const Lu& call;
    Team<LANES> team;
    Tile<T> a;

    // The scratch. The elimination, the screen, the careful path and the divisors use its room in turn.
    __device__ int positions_at() const { return (call.m + 3 & -4) * sizeof(int); }
    __device__ int room_at() const { return 2 * positions_at(); }
    __device__ int* swaps() const { return worker.template scratch<int>(); }
    __device__ int* positions() const { return worker.template scratch<int>(positions_at()); }
    template <class E> __device__ E* room() const { return worker.template scratch<E>(room_at()); }

    // Returns whether a pivot is out of range. The swaps of such a member are dropped.
    __device__ bool load_pivots() const {
        const int steps = call.steps();
        team.each(steps, [&](int i) { swaps()[i] = worker.member.integer(call.pivots, i) - 1; });
        const bool bad = team.first(steps, [&](int i) { return !call.valid_pivot(i, swaps()[i] + 1); });
        if (bad) team.each(steps, [&](int i) { swaps()[i] = i; });
        team.sync();
        return bad;
    }

    __device__ void find_positions() const {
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

    // Whether one of this thread's pivots is suspect. The pivots' sizes pass through the room, to be read as vectors.
    __device__ bool screen() const {
        constexpr int STEP = 4;
        struct alignas(16) Sizes {
            R item[STEP];
        };
        R* const pivots = room<R>();
        team.each(call.n, [&](int k) { pivots[k] = pivot_size(a(k, k)); });
        team.sync();
        bool found = false;
        team.each(call.n, [&](int k) {
            Terms<R> terms;
            R earlier = 0;  // bounds the pivots that can have made a multiplier of this row underflow
            const auto add = [&](int first, int count) {
                Strip<T> lower = strip_of(a.from(0, first), k, count < STEP ? min(call.n - first, STEP) : STEP);
                const Sizes sizes = reinterpret_cast<Sizes&>(pivots[first]);
#pragma unroll
                for (int t = 0; t < STEP; ++t)
                    if (t < count) {
                        terms.add(pivot_size(lower[t]), pivot_size(a(first + t, k)), sizes.item[t]);
                        earlier += sizes.item[t];
                    }
            };
#pragma unroll 1
            for (int first = 0; first < (k & -STEP); first += STEP) add(first, STEP);
            add(k & -STEP, k & (STEP - 1));
            found |= terms.suspect(pivots[k], least_safe_pivot(earlier), call.n);
        });
        team.sync();
        return found;
    }

    // A whole warp takes each of its suspect members in turn. Returns the exponent to add to the determinant's.
    __device__ int settle(bool suspect, int scaling) const {
        constexpr int HELPERS = LANES > WARP ? LANES : WARP;
        const Team<WARP> warp{};
        const Member<AXES>& member = worker.member;
        const TeamTiling& tiling = worker.tiling;
        int exponent = 0;
        unsigned waiting = team.IS_BLOCK ? 1 : __ballot_sync(ALL_LANES, suspect);
        while (waiting) {
            const int lane = __ffs(waiting) - 1, first_lane = lane - lane % team.WIDTH;
            waiting &= ~(ALL_LANES >> (WARP - team.WIDTH) << first_lane);
            const int at = team.IS_BLOCK ? 0 : tiling.start((threadIdx.x - warp.lane() + lane) / LANES);
            const int found = settle_in_shared<T, HELPERS>(
                warp.from_lane(member.start(MATRIX), lane), member.geometry.rows[MATRIX], member.geometry.cols[MATRIX],
                call.n, call.wanted(), warp.from_lane(scaling, lane), at, tiling.pitch,
                at + tiling.scratch_at + room_at(), at + tiling.scratch_at, at + tiling.mailbox_at
            );
            if (warp.lane() - team.lane() == first_lane) exponent = found;
        }
        return exponent;
    }

    // The swaps come before the sweeps, or after them for a transpose. Returns the norm of the inverse, for rcond.
    __device__ R solve(bool failed) const {
        const Diagonal forward = call.transpose ? Diagonal::ANY : Diagonal::UNIT;
        const Diagonal backward = call.transpose ? Diagonal::UNIT : Diagonal::ANY;
        const Sweeps<T, Shape, AXES> sweeps{
            worker, room<Divisor<T>>(), forward, backward, call.transpose != worker.tiling.flipped, false
        };
        sweeps.prepare();
        R inverse_norm = 0;
        const auto substitute = [&](int cols) {
            sweeps(cols);
            if (call.rcond != ABSENT) inverse_norm = larger_or_nan(inverse_norm, measure(worker.x(), cols).sum);
        };
        const Positions before{positions(), !call.transpose}, after{positions(), call.transpose};
        worker.solve_chunks(failed, substitute, before, after);
        return inverse_norm;
    }

    __device__ void write_factors() const {
        worker.write(call.lu, call.m, call.n, false);
        if (!worker.live()) return;
        team.each(call.steps(), [&](int i) { worker.member.integer(call.pivots, i) = swaps()[i] + 1; });
    }

    __device__ void write_unpacked(bool bad) const {
        const int m = call.m, steps = call.steps(), skip = worker.tiling.scratch_at + positions_at();
        const auto of_p = [=](int i, int j, T, Tile<T> tile) {
            return T((&at<int>(reinterpret_cast<char*>(tile.origin), skip))[i] == j);
        };
        const auto of_l = [](int i, int j, T element, Tile<T>) { return either(i > j, element, T(i == j)); };
        const auto of_u = [](int i, int j, T element, Tile<T>) { return either(i <= j, element, T(0)); };
        if (!call.p_indices) worker.write(call.p, m, m, bad, of_p);
        else if (worker.live()) team.each(m, [&](int row) { worker.member.integer(call.p, row) = positions()[row]; });
        worker.write(call.l, m, steps, bad, of_l);
        worker.write(call.u, steps, call.n, bad, of_u);
    }

    __device__ void run() const {
        const Member<AXES>& member = worker.member;
        const bool refused = pivots_are_refused(member, call), bad = call.factored && load_pivots();
        const bool leader = worker.live() && team.rank() == 0;
        const bool permutes = call.lu == ABSENT && call.det == ABSENT;
        if (call.factored && permutes) find_positions();
        worker.await();
        R norm = 0;
        int scaling = 0, exponent = 0;
        if (call.rcond != ABSENT) {
            scaling = -split(measure(a, call.n).peak).exponent;
            norm = measure(a, call.n, scaling).sum;
            team.sync();
        }
        if (!call.factored) factor<Shape>(team, a, call.m, call.n, call.pivot, swaps(), positions(), room<char>());
        bool may_have_zero = call.zero_fails();
        if (call.settles_suspects()) {
            const bool suspect = screen();
            may_have_zero = team.any(suspect);
            if (may_have_zero) exponent = settle(suspect, scaling);
        }
        // The careful path may have factored again.
        if (!call.factored && permutes && (may_have_zero || call.n > PANEL_COLS<Shape>)) find_positions();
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
            const R inverse_norm = solve(info != 0);
            if (leader && call.rcond != ABSENT)
                at<R>(member.start(call.rcond)) = reciprocal_condition(norm, inverse_norm, info, call.n);
        }
    }
};

struct LuPerTeam : Lu {
    template <class T, class Shape, int AXES> __device__ void run(const Worker<T, Shape, AXES>& worker) const {
        TeamLu<T, Shape, AXES>{worker, *this, worker.team, worker.a()}.run();
    }
};
