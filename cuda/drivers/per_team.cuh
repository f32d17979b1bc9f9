// The driver that gives each team a matrix, in shared memory. It has a thread for every row and for every column.
#pragma once
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"

// A team's part of shared memory, from `tiling.TeamTiling`. The matrix comes first, and the scratch is the body's.
struct TeamTiling {
    alignas(8) int team_bytes, rhs_at, scratch_at, mailbox_at;
    alignas(8) int pitch, rhs_pitch;
    alignas(8) int chunk;      // the right-hand sides that are in shared memory at once
    alignas(8) unsigned down;  // a bit for each array: whether neighbouring lanes copy down a column
    alignas(8) bool whole;     // whether one chunk holds all right-hand sides
    Index split[2];            // if not

    __device__ Index parts() const { return whole ? 1 : split[0]; }   // the teams that share a member
    __device__ Index chunks() const { return whole ? 1 : split[1]; }  // that each of them takes
};

template <class T, int LANES, int AXES>
struct Worker {
    const Member<AXES>& member;
    const TeamTiling& tiling;
    Team<LANES> team;
    char* shared;
    Index part;
    bool live;  // a spare team in the last warp repeats the last one's work, and writes nothing

    __device__ Tile<T> a() const { return {&at<T>(shared), tiling.pitch}; }
    __device__ Tile<T> x() const { return {&at<T>(shared, tiling.rhs_at), tiling.rhs_pitch}; }
    template <class E> __device__ E* scratch(int skip = 0) const { return &at<E>(shared, tiling.scratch_at + skip); }

    __device__ void report(int info) const {
        if (live) member.report(info, part * team.size() + team.rank(), tiling.parts() * team.size());
    }

    // Ends the copies into shared memory.
    __device__ void await() const {
        await_fetches();
        team.sync();
    }

    // Calls visit(element, i, j, tile_row(i)) for a block of an array, with neighbouring lanes going down a column or
    // along a row. The inner loops only add: the compiler would leave 64-bit products in them.
    template <bool EVEN, class Column, class Row, class Visit>
    __device__ void each_element(int array, int rows, int cols, Column column, Row tile_row, Visit visit) const {
        const Geometry<AXES>& geometry = member.geometry;
        char* const start = member.start(array);
        if (tiling.down >> array & 1) {
            const Index step = team.warps() * geometry.cols[array];
#pragma unroll 1
            for (int i = team.lane(); i < rows; i += team.WIDTH) {
                char* const row = start + i * geometry.rows[array];
                char* element = row + column(team.warp());
                T* const in_tile = tile_row(i);
#pragma unroll(EVEN ? 4 : 1)
                for (int j = team.warp(); j < cols; j += team.warps()) {
                    visit(element, i, j, in_tile + j);
                    element = EVEN ? element + step : row + column(j + team.warps());
                }
            }
        } else {
            const Index step = team.warps() * geometry.rows[array];
#pragma unroll 1
            for (int j = team.lane(); j < cols; j += team.WIDTH) {
                char* element = start + column(j) + team.warp() * geometry.rows[array];
#pragma unroll 4
                for (int i = team.warp(); i < rows; i += team.warps(), element += step)
                    visit(element, i, j, tile_row(i) + j);
            }
        }
    }

    template <class Visit> __device__ void each_of(int array, int rows, int cols, Visit visit) const {
        const Tile<T> tile = a();
        const auto column = [&](int j) { return j * member.geometry.cols[array]; };
        each_element<true>(array, rows, cols, column, [=](int i) { return &tile(i, 0); }, visit);
    }

    // Stores value(i, j) in each element of a result.
    template <class Value> __device__ void write(int array, int rows, int cols, Value value) const {
        if (live) each_of(array, rows, cols, [&](char* element, int i, int j, T*) { at<T>(element) = value(i, j); });
    }

    // Calls solve(cols) with each chunk of B, or of the identity, in `x()`, and stores what it leaves there in X.
    // Row i of B lies in row before[i] of the tile, and row i of X in row after[i].
    template <class Solve, class Order = Unmoved>
    __device__ void solve_chunks(bool failed, Solve solve, Order before = {}, Order after = {}) const {
        const Call& call = member.call;
        const Tile<T> tile = x();
#pragma unroll 1
        for (Index chunk = 0; chunk < tiling.chunks(); ++chunk) {
            const Index first = (chunk * tiling.parts() + part) * tiling.chunk;
            const Index left = tiling.whole ? tiling.chunk : member.geometry.columns.count - first;
            const int cols = max(Index(0), min(Index(tiling.chunk), left));
            const auto copy = [&](bool is_result, Order order, auto visit) {
                const auto column = [&](int j) { return member.geometry.columns.offset(is_result, first + j); };
                const auto tile_row = [&](int i) { return &tile(order[i], 0); };
                each_element<AXES == 1>(is_result ? call.x : call.b, call.n, cols, column, tile_row, visit);
            };
            if (call.b != ABSENT) {
                copy(false, before, [](char* element, int, int, T* in_tile) { fetch(in_tile, element); });
            } else if (team.rank() < cols) {
                const int one = before[first + team.rank()];
#pragma unroll 4
                for (int i = 0; i < call.n; ++i) tile(i, team.rank()) = T(i == one);
            }
            await();
            solve(cols);
            if (live && call.x != ABSENT)
                copy(true, after, [=](char* element, int, int, T* in_tile) {
                    at<T>(element) = either(failed, not_a_number<T>(), *in_tile);
                });
            team.sync();
        }
    }
};

// `Body::run(worker)` starts while the matrix is on its way, so that its own loads overlap, and must `await` it.
template <class Body, class T, int LANES, int AXES, class KnownBody, class KnownTiling>
__global__ void __launch_bounds__(MAX_THREADS, 2) per_team(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Body given_body, GRID_CONSTANT TeamTiling given_tiling,
    CALL_ARRAYS
) {
    extern __shared__ __align__(16) char block_shared[];
    constexpr bool IS_BLOCK = Team<LANES>::IS_BLOCK;
    const Body& body = KnownBody::in(given_body);
    const TeamTiling& tiling = KnownTiling::in(given_tiling);
    const Index parts = tiling.parts(), items = geometry.members.count * parts;
    const Index own = IS_BLOCK ? blockIdx.x : thread_in_grid() / LANES;
    if (!IS_BLOCK && own - threadIdx.x % WARP / LANES >= items) return;
    const Index item = min(own, items - 1), index = parts == 1 ? item : item / parts;
    char* const shared = block_shared + (IS_BLOCK ? 0 : threadIdx.x / LANES * tiling.team_bytes);
    const Member<AXES> member = MEMBER_OF(geometry, body, index);
    const Team<LANES> team{shared + tiling.mailbox_at};
    const bool live = LANES >= WARP || own < items;
    const Worker<T, LANES, AXES> worker{member, tiling, team, shared, item - index * parts, live};

    const Band read = body.read;
    const auto load = [&](auto visit) { worker.each_of(MATRIX, body.m, body.n, visit); };
    if (read.lowest < 0 && read.highest > 0) {
        load([](char* element, int, int, T* in_tile) { fetch(in_tile, element); });
    } else {
        load([=](char* element, int i, int j, T* in_tile) {
            if (read.holds(i, j)) fetch(in_tile, element);
        });
    }
    body.run(worker);
}
