// Row swaps, and the check of those that a caller gives.
#pragma once
#include "common/index.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "lu/call.cuh"

// Where a row ends up after the swaps. Each thread can follow its own, where applying the swaps would be serial.
template <class F> __device__ int final_position(int row, int steps, F swapped_with) {
#pragma unroll 4
    for (int step = 0; step < steps; ++step) {
        const int other = swapped_with(step);
        row = row == step ? other : row == other ? step : row;
    }
    return row;
}

// Whether any member has a pivot out of range, in a call that raises and must then write no result.
//
// The warps of the launch take shares of the check from a queue, and then wait until all shares are done. Only a warp
// that is running holds a share, so the wait ends however few of the blocks are resident. A whole warp must ask.
template <int AXES> __device__ bool pivots_are_refused(const Member<AXES>& member, const Lu& call) {
    constexpr unsigned MOST_SHARES = 2048, ONE_REFUSAL = 1 << 16, LEAST_SHARE = 8 * WARP;
    if (!call.factored || !member.outcome) return false;
    const Team<WARP> warp{};
    const Index count = member.geometry.members.count;
    const int steps = call.steps();
    const unsigned shares = min((count * steps + LEAST_SHARE - 1) / LEAST_SHARE, Index(MOST_SHARES));
    const int shift = min(32 - __clz(max(steps, 1) - 1), 5);  // 2^shift lanes take a member
    volatile Outcome* const outcome = member.outcome;
    while (true) {
        unsigned done = 0, share = shares;
        if (warp.lane() == 0) {
            done = outcome->shares_done;
            if (done % ONE_REFUSAL < shares && outcome->shares_taken < shares)
                share = atomicAdd(&member.outcome->shares_taken, 1);
        }
        done = warp.from_lane(done, 0), share = warp.from_lane(share, 0);
        if (done % ONE_REFUSAL == shares) return done >= ONE_REFUSAL;
        if (share >= shares) continue;
        bool bad = false;
#pragma unroll 1
        for (Index index = (share * WARP + warp.lane()) >> shift; index < count; index += shares * WARP >> shift) {
            char* const pivots = member.base(call.pivots) + member.geometry.members.offset(call.pivots, index);
#pragma unroll 1
            for (int i = warp.lane() & ((1 << shift) - 1); i < steps; i += WARP)
                bad |= !call.valid_pivot(i, at<int>(pivots, i * member.geometry.rows[call.pivots]));
        }
        bad = warp.any(bad);
        if (warp.lane() == 0) atomicAdd(&member.outcome->shares_done, 1 + bad * ONE_REFUSAL);
    }
}
