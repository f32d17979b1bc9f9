// The driver that gives each thread a square matrix.
//
// A warp copies its 32 members through shared memory, so that global access is coalesced. There a member takes an odd
// number of elements, which spares the lanes bank conflicts. Warps never wait for each other.
#pragma once
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"

// How one array lies in a warp's part of shared memory, from `tiling.Stage`. Steps count elements.
struct Stage {
    alignas(8) int at, rows, cols, row_step, col_step, pitch;
    alignas(8) unsigned padding;  // 2^32 / size where a member is followed by a spare element, else 0
    alignas(8) bool dense;        // whether the warp's members are one run of global memory, in this order
    alignas(8) bool integers;
};

struct WarpTiling {
    alignas(8) int warp_bytes, scratch_at;  // the scratch is the body's
    alignas(8) int operands, arrays;
    Stage of[ARRAYS];                       // empty for a result without axes, which the body writes where it lies
};

template <class T, int N, int AXES>
struct Warp {
    const Member<AXES>& member;
    const WarpTiling& tiling;
    char* shared;
    int lane, members;

    // Spare lanes work on garbage, and write nothing.
    __device__ bool live() const { return lane < members; }

    __device__ void report(int info) const {
        if (live()) member.report(info, 0, 1);
    }

    template <class E> __device__ E& own(int array, int i, int j) const {
        const Stage& stage = tiling.of[array];
        return (&at<E>(shared, stage.at))[lane * stage.pitch + i * stage.row_step + j * stage.col_step];
    }

    // Calls copy(shared, global) for each element of the warp's members.
    template <class E, class Copy> __device__ void each_element(int array, Copy copy) const {
        const Stage& stage = tiling.of[array];
        if (stage.dense) {
            const int size = stage.rows * stage.cols;
            E* const tile = &at<E>(shared, stage.at);
            char* const run = member.base(array) + ((member.index - lane) * size + lane) * sizeof(E);
#pragma unroll 8  // with more, the loads of a store take all registers
            for (int turn = 0; turn < size; ++turn) {
                const int e = turn * WARP + lane;
                if (e < members * size) copy(tile + e + __umulhi(e, stage.padding), run + turn * (WARP * sizeof(E)));
            }
        } else if (live()) {
            char* const start = member.start(array);
#pragma unroll 1
            for (int j = 0; j < stage.cols; ++j) {
                char* element = start + j * member.geometry.cols[array];
#pragma unroll 1
                for (int i = 0; i < stage.rows; ++i, element += member.geometry.rows[array])
                    copy(&own<E>(array, i, j), element);
            }
        }
    }

    // Its place may be a result's from then on.
    __device__ __forceinline__ void read_matrix(T (&a)[N][N]) const {
#pragma unroll
        for (int e = 0; e < N * N; ++e) a[e / N][e % N] = own<T>(MATRIX, e / N, e % N);
        __syncwarp();
    }

    __device__ __forceinline__ void write_matrix(int array, const T (&a)[N][N]) const {
#pragma unroll
        for (int e = 0; e < N * N; ++e) own<T>(array, e / N, e % N) = a[e / N][e % N];
    }

    // Turns each column of B, or of the identity, into one of X. Element i is row before[i] of B and after[i] of X.
    // conj(A) x = b is solved as A conj(x) = conj(b).
    template <class Solve, class Order = Unmoved>
    __device__ __forceinline__ void solve_columns(bool failed, Solve solve, Order before = {}, Order after = {}) const {
        const Call& call = member.call;
        const auto op = [&](T value) { return call.conjugate ? conjugate(value) : value; };
#pragma unroll 1
        for (int column = 0; column < tiling.of[call.x].cols; ++column) {
            T x[N];
#pragma unroll
            for (int i = 0; i < N; ++i) {
                if (call.b == ABSENT) x[i] = T(before[i] == column);
                else x[i] = op(own<T>(call.b, before[i], column));
            }
            solve(x);
#pragma unroll
            for (int i = 0; i < N; ++i) own<T>(call.x, after[i], column) = failed ? not_a_number<T>() : op(x[i]);
        }
    }
};

// `Body::run(warp)` finds the operands in shared memory, leaves the results there, and returns whether to store them.
// Its registers must leave room for THREADS on a multiprocessor.
template <class Body, class T, int N, int THREADS, int AXES, class KnownBody, class KnownTiling>
__global__ void __launch_bounds__(THREADS, 1) per_thread(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Body given_body, GRID_CONSTANT WarpTiling given_tiling,
    CALL_ARRAYS
) {
    extern __shared__ __align__(16) char block_shared[];
    constexpr int UNROLLED = KnownTiling::ANY ? ARRAYS : 1;
    const Body& body = KnownBody::in(given_body);
    const WarpTiling& tiling = KnownTiling::in(given_tiling);
    const Member<AXES> member = MEMBER_OF(geometry, body, thread_in_grid());
    const int lane = threadIdx.x % WARP;
    if (member.index - lane >= geometry.members.count) return;
    const int members = min(geometry.members.count - (member.index - lane), Index(WARP));
    const Warp<T, N, AXES> warp{member, tiling, block_shared + threadIdx.x / WARP * tiling.warp_bytes, lane, members};
    const auto move = [&](int first, int stop, auto copy) {
#pragma unroll UNROLLED
        for (int array = 0; array < ARRAYS; ++array) {
            if (array < first || array >= stop) continue;
            if (sizeof(T) > sizeof(int) && tiling.of[array].integers) warp.template each_element<int>(array, copy);
            else warp.template each_element<T>(array, copy);
        }
    };
    move(0, tiling.operands, [](auto* near, char* far) { fetch(near, far); });
    await_fetches();
    __syncwarp();
    if (!body.run(warp)) return;
    __syncwarp();
    move(tiling.operands, tiling.arrays, [](auto* near, char* far) { *reinterpret_cast<decltype(near)>(far) = *near; });
}
