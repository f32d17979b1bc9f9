// The driver for bodies that keep members of any shape in a room of their own, and move the arrays themselves.
//
// A team is 1 to 32 lanes of a warp, or a block. Its room lies in shared memory, or between library calls in a
// workspace. All teams of a warp copy together, so that global access is coalesced. `resident.py` packs the arguments.
#pragma once
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"

template <int AXES>
struct Batch {
    Loop<ARRAYS, AXES> members, columns, repeats;
    Index rows[ARRAYS], cols[ARRAYS];
    Index shares;  // the teams that take each member, and divide its right-hand sides. Each of those is an item
    double tolerance;
};

// A body derives from this, and adds its own numbers.
struct Sized {
    alignas(8) int m, n;
    Index room_bytes;
};

template <bool IN_SHARED> struct OffsetIn { using Type = int; };
template <> struct OffsetIn<false> { using Type = Index; };

// `IS_KNOWN` says that the sizes are constants. Other kernels are kept short, as they must compile quickly.
template <int TEAM_LANES, bool IN_SHARED, int AXES, bool IS_KNOWN>
struct Residence {
    using I = typename OffsetIn<IN_SHARED>::Type;
    static constexpr int LANES = TEAM_LANES, COPIERS = LANES > WARP ? LANES : WARP;

    const Batch<AXES>& batch;
    char* arrays[ARRAYS];
    Team<LANES> team;
    char* rooms;  // of the teams that copy together
    I room_bytes;
    Index first;  // their first item
    int items;    // Spare teams work on zeros, and write nothing

    __device__ int place() const { return threadIdx.x % COPIERS / LANES; }
    __device__ bool live() const { return place() < items; }
    __device__ Index item() const { return first + place(); }
    __device__ char* room() const { return rooms + place() * room_bytes; }

    // A column-major matrix in the team's room. `offset` counts bytes.
    template <class E> __device__ Strided<E, I> matrix(I offset, I ld) const {
        return {room() + offset, I(sizeof(E)), ld * I(sizeof(E))};
    }

    // The same place in the room of another team of the warp.
    template <class E> __device__ E& of_team(int other, E& own) const {
        return at<E>(reinterpret_cast<char*>(&own), (other - place()) * room_bytes);
    }

    __device__ char* start(int array, Index item) const {
        char* base = arrays[0];  // by selects, since an index that is not a constant would put them in local memory
#pragma unroll
        for (int other = 1; other < ARRAYS; ++other) base = either(other == array, arrays[other], base);
        return base + batch.members.offset(array, AXES == 1 || batch.shares == 1 ? item : item / batch.shares);
    }

    __device__ bool runs_down(int array) const { return abs(batch.rows[array]) < abs(batch.cols[array]); }

    // Calls visit(own), visit(own + step) and so on, below `count`.
    template <int UNROLLED, class Visit>
    __device__ __forceinline__ static void stride(unsigned own, unsigned step, unsigned count, Visit visit) {
#pragma unroll IS_KNOWN && AXES == 1 ? UNROLLED : 1
        for (unsigned first = 0; first < count; first += step)
            if ((IS_KNOWN && count % step == 0) || own < count - first) visit(int(first + own));
    }

    // The threads take whole lines and whole members at a time, so that each steps evenly through both memories.
    template <class Visit> __device__ __forceinline__ static void walk(unsigned length, unsigned lines, Visit visit) {
        const unsigned wide = min(length, COPIERS), high = min(lines, COPIERS / wide);
        const unsigned deep = min(COPIERS / LANES, COPIERS / (wide * high)), copier = threadIdx.x % COPIERS;
        if (copier >= wide * high * deep) return;
        stride<4>(copier / (wide * high), deep, COPIERS / LANES, [&](int other) {
            stride<4>(copier / wide % high, high, lines, [&](int far) {
                stride<2>(copier % wide, wide, length, [&](int near) { visit(other, near, far); });
            });
        });
    }

    // Calls visit(other, i, j) for each element of each team that copies with this one, between two barriers.
    template <class Visit>
    __device__ __forceinline__ void each_element(int rows, int cols, bool down, Visit visit) const {
        team.sync();
        if (!rows || !cols) return;
        if constexpr (!IS_KNOWN)
            walk(down ? rows : cols, down ? cols : rows, [&](int other, int near, int far) {
                visit(other, down ? near : far, down ? far : near);
            });
        else if (down) walk(rows, cols, visit);
        else walk(cols, rows, [&](int other, int j, int i) { visit(other, i, j); });
        if (IN_SHARED) await_fetches();
        team.sync();
    }

    template <class E> __device__ E& element(int array, int other, int i, int j) const {
        return at<E>(start(array, first + other), i * batch.rows[array] + j * batch.cols[array]);
    }

    template <class E> __device__ __forceinline__ void load(int array, int rows, int cols, Strided<E, I> target) const {
        each_element(rows, cols, runs_down(array), [&](int other, int i, int j) {
            E& near = of_team(other, target(i, j));
            if (other >= items) near = E(0);
            else if constexpr (IN_SHARED) fetch(&near, reinterpret_cast<char*>(&element<E>(array, other, i, j)));
            else near = element<E>(array, other, i, j);
        });
    }

    // Stores value(other, i, j), which reads the rooms through `of_team`. A vector has one column.
    template <class Value> __device__ __forceinline__ void store(int array, int rows, int cols, Value value) const {
        each_element(rows, cols, runs_down(array), [&](int other, int i, int j) {
            if (other < items) element<decltype(value(0, 0, 0))>(array, other, i, j) = value(other, i, j);
        });
    }
};

// Calls `Body::run(residence)`. The launch takes the items from `first` to `stop`.
// A multiprocessor has registers for LEAST_THREADS.
template <class Body, int LANES, bool IN_SHARED, int AXES, class KnownBody, int LEAST_THREADS = MAX_THREADS>
__global__ void __launch_bounds__(LEAST_THREADS, 1) resident(
    GRID_CONSTANT Batch<AXES> batch, GRID_CONSTANT Body given_body, char* a0, char* a1, char* a2, char* a3, char* a4,
    char* a5, char* a6, char* a7, char* workspace, Index first, Index stop
) {
    using Home = Residence<LANES, IN_SHARED, AXES, KnownBody::ANY>;
    extern __shared__ __align__(16) char block_shared[];
    constexpr int MAILBOX_BYTES = LANES > WARP ? 16 * LANES / WARP : 0, TOGETHER = Home::COPIERS / LANES;
    const Body& body = KnownBody::in(given_body);
    const Index index = thread_in_grid() / Home::COPIERS * TOGETHER;
    if (!IN_SHARED && first + index >= stop) return;  // a body may need all the warps of a block
    char* const rooms = IN_SHARED
        ? block_shared + MAILBOX_BYTES + threadIdx.x / Home::COPIERS * TOGETHER * int(body.room_bytes)
        : workspace + index * body.room_bytes;
    const int items = min(stop - first - index, Index(TOGETHER));
    const typename Home::I room_bytes = body.room_bytes;
    body.run(Home{batch, {a0, a1, a2, a3, a4, a5, a6, a7}, {block_shared}, rooms, room_bytes, first + index, items});
}
