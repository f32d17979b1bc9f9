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
#include "triangular/blocked.cuh"

// Where each row lies after the swaps, if they apply.
struct Positions {
    const int* rows;
    bool apply;

    __device__ int operator[](int i) const { return apply ? rows[i] : i; }
};

template <class T, int LANES, int AXES>
struct TeamLu {
    using R = Real<T>;
    const Worker<T, LANES, AXES>& worker;
    const Lu& call;
    Team<LANES> team;
    Tile<T> a;

    // The scratch. The screen, the careful path and the divisors use its room in turn.
    __device__ int positions_at() const { return (call.m + PANEL - 1 & -PANEL) * sizeof(int); }
    __device__ int room_at() const { return 2 * positions_at(); }
    __device__ int* swaps() const { return worker.template scratch<int>(); }
    __device__ int* positions() const { return worker.template scratch<int>(positions_at()); }
    template <class E> __device__ E* room() const { return worker.template scratch<E>(room_at()); }

    // Returns whether a pivot is out of range. The swaps of such a member are dropped.
    __device__ bool load_pivots() const {
        const int i = team.rank(), given = i < call.steps() ? worker.member.integer(call.pivots, i) : 0;
        const bool bad = team.first(call.steps(), [&](int) { return !call.valid_pivot(i, given); });
        if (i < call.steps()) swaps()[i] = bad ? i : given - 1;
        return bad;
    }

    __device__ void find_positions() const {
        const int row = team.rank();
        if (row < call.m) positions()[row] = final_position(row, call.steps(), [&](int step) { return swaps()[step]; });
        team.sync();
    }

    __device__ ColumnSize<R> own_column(Tile<T> tile, int cols, int exponent = 0) const {
        return measure_column<T>(tile, team.rank(), 0, 1, team.rank() < cols ? call.n : 0, exponent);
    }

    __device__ R largest(R own) const { return team.reduce(own, larger_or_nan<R>); }

    // Whether this thread's pivot is suspect. The pivots' sizes pass through the room, to be read as vectors.
    __device__ bool screen() const {
        const int k = team.rank() < call.n ? team.rank() : 0;
        const R pivot = pivot_size(a(k, k));
        Strip<R>* const pivots = room<Strip<R>>();
        if (team.rank() < call.n) reinterpret_cast<R*>(pivots)[k] = pivot;
        team.sync();
        Terms<R> terms;
        R earlier = 0;  // bounds the pivots that can have made a multiplier of this row underflow
        const auto add_panel = [&](int first, int count) {
            Strip<T> lower = a.from(0, first).strip(k);
            Strip<R> sizes = pivots[unsigned(first) / PANEL];
#pragma unroll
            for (int t = 0; t < PANEL; ++t)
                if (t < count) {
                    terms.add(pivot_size(lower[t]), pivot_size(a(first + t, k)), sizes[t]);
                    earlier += sizes[t];
                }
        };
        const int own_panel = k & -PANEL;
#pragma unroll 1
        for (int first = 0; first < own_panel; first += PANEL) add_panel(first, PANEL);
        add_panel(own_panel, k & (PANEL - 1));
        team.sync();
        return team.rank() < call.n && terms.suspect(pivot, least_safe_pivot(earlier), call.n);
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
            const int at = team.IS_BLOCK ? 0 : (threadIdx.x - warp.lane() + lane) / LANES * tiling.team_bytes;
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
        Divisor<T>* const divisors = room<Divisor<T>>();
        prepare_sweeps(team, a, call.n, call.transpose, call.conjugate, divisors);
        find_positions();
        R inverse_norm = 0;
        const auto substitute = [&](int cols) {
            sweep<true>(team, a, call.n, call.transpose, divisors, worker.x(), cols);
            sweep<false>(team, a, call.n, !call.transpose, divisors, worker.x(), cols);
            if (call.rcond != ABSENT)
                inverse_norm = larger_or_nan(inverse_norm, largest(own_column(worker.x(), cols).sum));
        };
        const Positions before{positions(), !call.transpose}, after{positions(), call.transpose};
        worker.solve_chunks(failed, substitute, before, after);
        return inverse_norm;
    }

    __device__ void write_factors() const {
        worker.write(call.lu, call.m, call.n, a);
        const int i = team.rank();
        if (worker.live && i < call.steps()) worker.member.integer(call.pivots, i) = swaps()[i] + 1;
    }

    __device__ void write_unpacked(bool bad) const {
        const auto write = [&](int array, int rows, int cols, auto value) {
            worker.write(array, rows, cols, [&](int i, int j) { return bad ? not_a_number<T>() : value(i, j); });
        };
        const int m = call.m, row = team.rank();
        find_positions();
        if (!call.p_indices) write(call.p, m, m, [&](int i, int j) { return T(positions()[i] == j); });
        else if (worker.live && row < m) worker.member.integer(call.p, row) = positions()[row];
        write(call.l, m, call.steps(), [&](int i, int j) { return i > j ? a(i, j) : T(i == j); });
        write(call.u, call.steps(), call.n, [&](int i, int j) { return i <= j ? a(i, j) : T(0); });
    }

    __device__ void run() const {
        const Member<AXES>& member = worker.member;
        const bool refused = pivots_are_refused(member, call), bad = call.factored && load_pivots();
        const bool leader = worker.live && team.rank() == 0;
        worker.await();
        R norm = 0;
        int scaling = 0, exponent = 0;
        if (call.rcond != ABSENT) {
            scaling = -split(largest(own_column(a, call.n).peak)).exponent;
            norm = largest(own_column(a, call.n, scaling).sum);
            team.sync();
        }
        if (!call.factored) factor(team, a, call.m, call.n, call.pivot, swaps());
        bool may_have_zero = call.zero_fails();
        if (call.settles_suspects()) {
            const bool suspect = screen();
            may_have_zero = team.any(suspect);
            if (may_have_zero) exponent = settle(suspect, scaling);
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
            const R inverse_norm = solve(info != 0);
            if (leader && call.rcond != ABSENT)
                at<R>(member.start(call.rcond)) = reciprocal_condition(norm, inverse_norm, info, call.n);
        }
    }
};

struct LuPerTeam : Lu {
    template <class T, int LANES, int AXES> __device__ void run(const Worker<T, LANES, AXES>& worker) const {
        TeamLu<T, LANES, AXES>{worker, *this, worker.team, worker.a()}.run();
    }
};
