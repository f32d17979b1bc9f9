// A call that raises for a bad pivot must write no result, so all pivots are checked before any member is stored.
//
// The warps of the launch take shares of the check from a queue, and then wait until all shares are done. Only a warp
// that is running holds a share, so the wait ends however few of the blocks are resident.
#pragma once
#include "team.cuh"

// Whether any member has a pivot out of range, in a call that raises. A whole warp must ask.
template <int AXES> __device__ bool pivots_are_refused(const Member<AXES>& member) {
    constexpr unsigned MOST_SHARES = 2048, ONE_REFUSAL = 1 << 16, LEAST_SHARE = 8 * WARP;
    const Options& call = member.call;
    if (call.source != Source::FACTORS || !member.outcome) return false;
    const Team<WARP> warp{};
    const Index count = member.geometry.members.count;
    const int steps = min(call.m, call.n);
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
            char* const pivots = member.arrays[PIVOTS] + member.geometry.members.offset(PIVOTS, index);
#pragma unroll 1
            for (int i = warp.lane() & ((1 << shift) - 1); i < steps; i += WARP)
                bad |= !call.valid_pivot(i, at<int>(pivots, i * member.geometry.rows[PIVOTS]));
        }
        bad = warp.any(bad);
        if (warp.lane() == 0) atomicAdd(&member.outcome->shares_done, 1 + bad * ONE_REFUSAL);
    }
}
