// Runs a family's steps between the calls to cuBLAS and cuSOLVER. `staging.py` launches them.
#pragma once
#include "common/index.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/status.cuh"

template <int AXES>
struct Workspace {
    enum { FACTORS, SOLVED, NUMBER };  // the last counts the workspace's matrices, not bytes
    Loop<3, AXES> members;
    Index rows[2], cols[2];
    Index share;  // the warps for each member of `each_part`; the bytes of scratch for each block of `redo`
    alignas(8) bool batched;  // whether the library's batched routines run
};

// What is in the last three is up to the family.
#define STAGED_ARRAYS CALL_ARRAYS, char *factors, char *solved, Status *statuses, int *positions, int *iwork, char *work
#define STAGED_OF(index) \
    Staged<T, AXES> { MEMBER_OF(geometry, step, index), workspace, factors, solved, statuses, positions, iwork, work }

template <class T, int AXES>
struct Staged {
    Member<AXES> member;
    const Workspace<AXES>& workspace;
    char *all_factors, *all_solved;
    Status* statuses;
    int *positions, *iwork;
    char* work;

    __device__ Index number() const { return workspace.members.offset(workspace.NUMBER, member.index); }
    __device__ Status& status() const { return statuses[number()]; }
    __device__ Strided<T> original() const {
        return {member.start(MATRIX), member.geometry.rows[MATRIX], member.geometry.cols[MATRIX]};
    }
    __device__ Strided<T> factors() const { return working(all_factors, workspace.FACTORS); }  // or the given ones
    __device__ Strided<T> solved() const { return working(all_solved, workspace.SOLVED); }

    __device__ Strided<T> working(char* base, int array) const {
        return {base + workspace.members.offset(array, member.index), workspace.rows[array], workspace.cols[array]};
    }
};

// Calls `Step::run(team, staged)` for each member. Spare teams of the last warp repeat the last member.
template <class Step, int LANES, class T, int AXES>
__global__ void each_member(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Step step, GRID_CONSTANT Workspace<AXES> workspace,
    STAGED_ARRAYS
) {
    __shared__ __align__(16) char mailbox[32 * MAX_THREADS / WARP];
    const Team<LANES> team{mailbox};
    const Index index = team.IS_BLOCK ? blockIdx.x : thread_in_grid() / LANES, last = geometry.members.count - 1;
    if (team.any(index <= last)) step.run(team, STAGED_OF(min(index, last)));
}

// Calls `Step::run(warp, staged, part)` with a warp for each part of each member.
template <class Step, class T, int AXES>
__global__ void each_part(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Step step, GRID_CONSTANT Workspace<AXES> workspace,
    STAGED_ARRAYS
) {
    const Index warp = thread_in_grid() / WARP, index = workspace.share == 1 ? warp : warp / workspace.share;
    if (index < geometry.members.count) step.run(Team<WARP>{}, STAGED_OF(index), int(warp - index * workspace.share));
}

// Calls `Step::run(block, staged, scratch)` for the rare members that `Step::takes(status)`.
// A block looks at every gridDim.x-th member, so that the scratch does not grow with the batch.
template <class Step, class T, int AXES>
__global__ void __launch_bounds__(MAX_THREADS, 1) redo(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Step step, GRID_CONSTANT Workspace<AXES> workspace,
    STAGED_ARRAYS, char* scratch
) {
    __shared__ __align__(16) char mailbox[16 * MAX_THREADS / WARP];
    const Team<MAX_THREADS> team{mailbox};
#pragma unroll 1
    for (Index index = blockIdx.x; index < geometry.members.count; index += gridDim.x) {
        // Nearly all are healthy, so each thread looks at another.
        const int next = team.first(MAX_THREADS, [&](int turn) {
            const Index candidate = index + Index(turn) * gridDim.x;
            return candidate < geometry.members.count && step.takes(STAGED_OF(candidate).status());
        });
        index += Index((next ? next : MAX_THREADS) - 1) * gridDim.x;
        if (!next) continue;
        step.run(team, STAGED_OF(index), scratch + blockIdx.x * workspace.share);
        team.sync();
    }
}
