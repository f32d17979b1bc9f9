// A matrix that a team eliminates in its tile: the scratch, the screen, and the way to the careful path.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"
#include "drivers/per_team.cuh"
#include "lu/call.cuh"
#include "lu/careful.cuh"
#include "lu/suspects.cuh"

// The columns of LU's own factors, which lie where they belong.
struct InOrder {
    __device__ static int place(int, int j) { return j; }
    __device__ static int column(int, int place) { return place; }
};

// Element (i, j) lies at Columns::place(i, j) of its row, and Columns::column undoes that. Vectors stay whole.
template <class T, class Shape, int AXES, class Columns = InOrder>
struct TeamFactors {
    using R = Real<T>;
    static constexpr int LANES = Shape::LANES, LENGTH = Vector<T>::LENGTH;
    static constexpr int HELPERS = LANES > WARP ? LANES : WARP;  // the threads that take a rare member
    const Worker<T, Shape, AXES>& worker;
    const Lu& call;
    Team<LANES> team;
    Tile<T> a;

    // The scratch. The elimination, the screen, the careful path and the divisors use its room in turn.
    __device__ int positions_at() const { return (call.m + 3 & -4) * sizeof(int); }
    __device__ int room_at() const { return 2 * positions_at(); }
    __device__ int* swaps() const { return worker.template scratch<int>(); }
    __device__ int* positions() const { return worker.template scratch<int>(positions_at()); }
    __device__ char* room() const { return worker.template scratch<char>(room_at()); }

    __device__ T element(int i, int j) const { return a(i, Columns::place(i, j)); }

    // Of this thread's rows.
    struct RowSizes {
        R upper;  // the sum of a bound for each, on the elements from the diagonal's vector on
        R lower;  // a bound on all others
        R least_pivot;
    };

    // Double precision has margins to spare, and a sum is cheaper there than a maximum. A tile that is read
    // `with_lower` is padded with zeros to whole slabs.
    __device__ __forceinline__ RowSizes measure_rows(bool with_lower) const {
        const auto bound = [](R x, R y) { return sizeof(R) == 4 ? fmax(x, y) : x + y; };
        const int width = with_lower ? Shape::COLS * team.warps() : call.n;
        RowSizes sizes{0, 0, R(__int_as_float(0x7f800000))};
#pragma unroll 4
        for (int first = 0; first < call.n; first += LANES) {
            const int k = first + team.rank();
            if (call.n % LANES && k >= call.n) continue;
            R upper = 0;
#pragma unroll 8
            for (int v = with_lower ? 0 : first / LENGTH; v < (width + LENGTH - 1) / LENGTH; ++v) {
                const bool is_lower = k >= Columns::column(k, v * LENGTH) + LENGTH;
                if (is_lower && !with_lower) continue;
                Vector<T> row = a.vector(k, v * LENGTH);
                R size = pivot_size(row[0]);
#pragma unroll
                for (int t = 1; t < LENGTH; ++t)
                    if (width % LENGTH == 0 || v * LENGTH + t < width) size = bound(size, pivot_size(row[t]));
                if (is_lower) sizes.lower = bound(sizes.lower, size);
                else upper = bound(upper, size);
            }
            sizes.upper += upper, sizes.least_pivot = fmin(sizes.least_pivot, pivot_size(element(k, k)));
        }
        return sizes;
    }

    // Whether `has_suspect` can hold anywhere in the warp or block, from U alone and at a third of the cost. The rows'
    // sizes add up to more than any column's.
    __device__ __forceinline__ bool may_have_suspect(RowSizes sizes) const {
        const R total = team.reduce(sizes.upper, [](R x, R y) { return x + y; });
        return team.any(is_nan(total) || may_be_suspect(sizes.least_pivot, total, least_safe_pivot(total), call.n));
    }

    // Whether one of the team's pivots may be suspect. The pivots' sizes pass through the room, to be read as vectors.
    __device__ __forceinline__ bool has_suspect() const {
        constexpr int STEP = 4;
        struct alignas(16) Sizes {
            R item[STEP];
        };
        R* const pivots = reinterpret_cast<R*>(room());
        team.each(call.n, [&](int k) { pivots[k] = pivot_size(element(k, k)); });
        team.sync();
        Signs<R> signs;
        team.each(call.n, [&](int k) {
            Terms<R> terms;
            R earlier = 0;  // bounds the pivots that can have made a multiplier of this row underflow
            const auto add = [&](int first, int count) {
                Vector<T> lower = {};
                const Sizes sizes = reinterpret_cast<Sizes&>(pivots[first]);
#pragma unroll
                for (int t = 0; t < STEP; ++t) {
                    if (t >= count) break;
                    if (t % LENGTH == 0) lower = a.vector(k, Columns::place(k, first + t));
                    terms.add(pivot_size(lower[t % LENGTH]), pivot_size(element(first + t, k)), sizes.item[t], call.n);
                    earlier += sizes.item[t];
                }
            };
#pragma unroll 1
            for (int first = 0; first < (k & -STEP); first += STEP) add(first, STEP);
            add(k & -STEP, k & (STEP - 1));
            signs = signs | terms.signs(pivots[k], least_safe_pivot(earlier), call.n);
        });
        team.sync();
        return joined(team, signs).may_have_suspect();
    }

    // A whole warp calls mend(member, one of its lanes) for each of its members in which a thread `is_rare`, and a
    // block for its own. Returns what that gave for the team's member, or else 0.
    template <class Mend> __device__ __forceinline__ int each_rare_member(bool is_rare, Mend mend) const {
        const Team<WARP> warp{};
        const Member<AXES>& member = worker.member;
        const TeamTiling& tiling = worker.tiling;
        int result = 0;
        unsigned waiting = team.IS_BLOCK ? 1 : __ballot_sync(ALL_LANES, is_rare);
        while (waiting) {
            const int lane = __ffs(waiting) - 1, first_lane = lane - lane % team.WIDTH;
            waiting &= ~(ALL_LANES >> (WARP - team.WIDTH) << first_lane);
            const int at = team.IS_BLOCK ? 0 : tiling.start((threadIdx.x - warp.lane() + lane) / LANES);
            const Strided<T> original{
                warp.from_lane(member.start(MATRIX), lane), member.geometry.rows[MATRIX], member.geometry.cols[MATRIX]
            };
            const int scratch_at = at + tiling.scratch_at, mailbox_at = at + tiling.mailbox_at;
            const SharedMember<T> rare{original, call.n, a.pitch, at, scratch_at + room_at(), scratch_at, mailbox_at};
            const int found = mend(rare, lane);
            if (warp.lane() - team.lane() == first_lane) result = found;
        }
        return result;
    }
};
