// The driver that gives each team a matrix, in shared memory.
#pragma once
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/call.cuh"

// From `teams.TeamShape`. A warp has ROWS rows to a lane, and holds COLS columns of them in registers.
template <
    int TEAM_LANES, int LANE_ROWS, int HELD_COLS, int LAST_LANE_ROWS, int LAST_HELD_COLS, int MOST_THREADS,
    int LEAST_BLOCKS, bool FITTED, bool FEW_COLUMNS>
struct TeamShape {
    static constexpr int LANES = TEAM_LANES, ROWS = LANE_ROWS, COLS = HELD_COLS;
    static constexpr int LAST_ROWS = LAST_LANE_ROWS, LAST_COLS = LAST_HELD_COLS;  // of a last panel, if it differs
    static constexpr int THREADS = MOST_THREADS, BLOCKS = LEAST_BLOCKS;           // which bound the registers
    static constexpr bool IS_FITTED = FITTED;                                     // to one call's constant sizes
    static constexpr bool BY_ROWS = FEW_COLUMNS;                                  // as the sweeps go
};

// A team's part of shared memory, from `team_layout.TeamTiling`. The matrix comes first, and the scratch is the body's.
struct TeamTiling {
    alignas(8) int team_bytes, pair_skew, rhs_at, scratch_at, mailbox_at;
    alignas(8) int pitch, rhs_pitch;
    alignas(8) int chunk;     // the right-hand sides that are in shared memory at once
    alignas(8) bool whole;    // whether one chunk holds them all
    alignas(8) bool beside;   // they lie in the matrix's tile, after its last column
    alignas(8) bool flipped;  // the tile holds the transpose of the matrix
    // A bit for each array says how it is copied:
    alignas(8) unsigned down;     // with neighbouring lanes going down a column
    alignas(8) unsigned vectors;  // or along a row by vectors, if the array is aligned to one
    alignas(8) unsigned runs;     // by the whole warp, as one run of memory
    Index split[2];               // unless `whole`

    __device__ int start(int team) const { return team * team_bytes + team / 2 * pair_skew; }
    __device__ Index parts() const { return whole ? 1 : split[0]; }   // the teams that share a member
    __device__ Index chunks() const { return whole ? 1 : split[1]; }  // that each of them takes
};

struct AsHeld {
    template <class T> __device__ T operator()(int, int, T element, Tile<T>) const { return element; }
};

template <class T, class Shape, int AXES>
struct Worker {
    static constexpr int LENGTH = Vector<T>::LENGTH, WIDTH = Team<Shape::LANES>::WIDTH, TEAMS = WARP / WIDTH;
    const Member<AXES>& member;
    const TeamTiling& tiling;
    Team<Shape::LANES> team;
    char* shared;
    Index part;
    int live_teams;  // of the warp. The others repeat the last one's work, and write nothing

    __device__ int seat() const { return threadIdx.x % WARP / WIDTH; }
    __device__ bool live() const { return TEAMS == 1 || seat() < live_teams; }
    __device__ Tile<T> a() const { return {&at<T>(shared), tiling.pitch}; }
    __device__ Tile<T> x() const { return {&at<T>(shared, tiling.rhs_at), tiling.rhs_pitch}; }
    template <class E> __device__ E* scratch(int skip = 0) const { return &at<E>(shared, tiling.scratch_at + skip); }

    __device__ void report(int info) const {
        if (live()) member.report(info, part * team.size() + team.rank(), tiling.parts() * team.size());
    }

    // Ends the copies into shared memory.
    __device__ void await() const {
        await_fetches();
        team.sync();
    }

    // Calls visit(address, i, j, place) for a block of an array whose column j starts at column(j). The place is an
    // element or a Vector in the tile's row order[i]. The inner loops only add: the compiler would leave 64-bit
    // products in them.
    template <bool EVEN, class Column, class Order, class Visit>
    __device__ void each_element(
        int array, Tile<T> tile, int rows, int cols, Column column, Order order, Visit visit
    ) const {
        const Geometry<AXES>& geometry = member.geometry;
        char* const start = member.start(array);
        const auto along_rows = [&](auto unit) {
            constexpr int SIZE = sizeof(unit) / sizeof(T);
            // Whole passes of the lanes come first. The other columns get fewer lanes to a row.
            const int most = Shape::IS_FITTED ? cols - cols % (WIDTH * SIZE) : 0;
#pragma unroll
            for (int part = !Shape::IS_FITTED; part < 2; ++part) {
                const int left = part ? most : 0, right = part ? cols : most, units = (right - left + SIZE - 1) / SIZE;
                const int shift = 32 - __clz(max(min(units, WIDTH), 1) - 1), across = 1 << shift;
                const int first = team.rank() >> shift, stride = team.size() >> shift;
                const int even_rows = Shape::IS_FITTED ? rows - rows % stride : 0;
                const Index step = stride * geometry.rows[array];
                if (left == right) continue;
#pragma unroll 1
                for (int j = left + (team.rank() & across - 1) * SIZE; j < right; j += across * SIZE) {
                    char* element = start + column(j) + first * geometry.rows[array];
                    const Tile<T> own = tile.from(first, j);
                    const auto copy = [&](int i) {
                        visit(element, i, j, reinterpret_cast<decltype(unit)*>(&own(order[i] - first, 0)));
                        element += step;
                    };
#pragma unroll 4
                    for (int turn = 0; turn < even_rows / stride; ++turn) copy(first + turn * stride);
#pragma unroll 1
                    for (int i = first + even_rows; i < rows; i += stride) copy(i);
                }
            }
        };
        if (tiling.down >> array & 1) {
            // Each 8 lanes start at another element of a vector, and so in other banks.
            const int skew = cols < LENGTH ? 1 : LENGTH, stride = skew * team.warps();
            const Index step = stride * geometry.cols[array];
#pragma unroll 1
            for (int turn = 0; turn < skew; ++turn) {
                const int first = (threadIdx.x / 8 + turn & skew - 1) + skew * team.warp();
                char* row = start + team.lane() * geometry.rows[array];
#pragma unroll 1
                for (int i = team.lane(); i < rows; i += WIDTH, row += WIDTH * geometry.rows[array]) {
                    char* element = row + column(first);
                    T* const in_tile = &tile(order[i], 0);
#pragma unroll(Shape::IS_FITTED && EVEN ? 4 : 1)
                    for (int j = first; j < cols; j += stride) {
                        visit(element, i, j, in_tile + j);
                        element = EVEN ? element + step : row + column(j + stride);
                    }
                }
            }
        } else if (Shape::IS_FITTED && tiling.vectors >> array & 1 && Index(member.base(array)) % 16 == 0) {
            along_rows(Vector<T>{});
        } else {
            along_rows(T{});
        }
    }

    __device__ bool has_run(int array) const { return Shape::IS_FITTED && !team.IS_BLOCK && tiling.runs >> array & 1; }

    // As `each_element`, for the matrices of all teams of the warp, which are one run of memory.
    template <class Visit> __device__ void each_in_run(int rows, int cols, Visit visit) const {
        const bool down = tiling.down >> MATRIX & 1;
        const unsigned size = rows * cols, line = down ? rows : cols;
        T* const run = &at<T>(member.base(MATRIX)) + (member.index - min(seat(), live_teams - 1)) * size;
#pragma unroll 2
        for (unsigned e = threadIdx.x % WARP; e < size; e += WARP) {
            const unsigned far = e / line, near = e - far * line, i = down ? near : far, j = down ? far : near;
            char* const first_place = reinterpret_cast<char*>(&a()(i, j)) - tiling.start(seat());
#pragma unroll
            for (int other = 0; other < TEAMS; ++other) {
                char* const element = reinterpret_cast<char*>(run + e + min(other, live_teams - 1) * size);
                visit(element, i, j, &at<T>(first_place, tiling.start(other)));
            }
        }
    }

    __device__ void fetch_matrix() const {
        const Call& call = member.call;
        const Band read = tiling.flipped ? Band{-call.read.highest, -call.read.lowest} : call.read;
        const auto column = [&](int j) { return j * member.geometry.cols[MATRIX]; };
        const auto visit = [=](char* element, int i, int j, auto* place) {
            const Band touched{read.lowest - int(sizeof(*place) / sizeof(T) - 1), read.highest};
            if ((read.lowest < 0 && read.highest > 0) || touched.holds(i, j)) fetch(place, element);
        };
        if (has_run(MATRIX)) each_in_run(call.m, call.n, visit);
        else each_element<true>(MATRIX, a(), call.m, call.n, column, Unmoved{}, visit);
    }

    // The whole warp stores its members' results, which are one run of memory. Stores that fill only parts of sectors,
    // as a team's would, take a card much longer. A result whose rows are permuted is never given a run.
    template <class Value>
    __device__ void store_run(int array, Tile<T> tile, int rows, int cols, bool failed, Value value) const {
        const bool down = tiling.down >> array & 1;
        const unsigned size = rows * cols, line = down ? rows : cols, failures = __ballot_sync(ALL_LANES, failed);
        T* const run = &at<T>(member.base(array)) + (member.index - min(seat(), live_teams - 1)) * size;
        char* const first_tile = reinterpret_cast<char*>(tile.origin) - tiling.start(seat());
#pragma unroll 4
        for (unsigned e = threadIdx.x % WARP; e < (TEAMS == 1 ? 1 : live_teams) * size; e += WARP) {
            const unsigned other = TEAMS == 1 ? 0 : e / size, within = e - other * size;
            const unsigned far = within / line, near = within - far * line;
            const unsigned i = down ? near : far, j = down ? far : near;
            const Tile<T> own{&at<T>(first_tile, tiling.start(other)), tile.pitch};
            run[e] = either(failures >> other * WIDTH & 1, not_a_number<T>(), value(i, j, own(i, j), own));
        }
    }

    // Stores NaN if `failed`, or else value(i, j, the element at order[i] and j, the tile). That may be another team's.
    template <bool EVEN, class Column, class Order, class Value>
    __device__ void store(
        int array, Tile<T> tile, int rows, int cols, Column column, Order order, bool failed, Value value
    ) const {
        if (has_run(array)) {
            store_run(array, tile, rows, cols, failed, value);
        } else if (live()) {
            each_element<EVEN>(array, tile, rows, cols, column, order, [&](char* element, int i, int j, auto* place) {
                auto held = *place;
#pragma unroll
                for (int t = 0; t < sizeof(held) / sizeof(T); ++t) {
                    T& item = reinterpret_cast<T*>(&held)[t];
                    item = either(failed, not_a_number<T>(), value(i, j + t, item, tile));
                }
                at<decltype(held)>(element) = held;
            });
        }
    }

    // Stores a result from the matrix's tile.
    template <class Value = AsHeld>
    __device__ void write(int array, int rows, int cols, bool failed, Value value = {}) const {
        const auto column = [&](int j) { return j * member.geometry.cols[array]; };
        store<true>(array, a(), rows, cols, column, Unmoved{}, failed, value);
    }

    // Starts to copy `cols` columns of B from `first` on, with row i in row before[i] of `x()`.
    template <class Order> __device__ __forceinline__ void fetch_rhs(Index first, int cols, Order before) const {
        const auto column = [&](int j) { return member.geometry.columns.offset(0, first + j); };
        const auto visit = [](char* element, int, int, auto* place) { fetch(place, element); };
        each_element<AXES == 1>(member.call.b, x(), member.call.n, cols, column, before, visit);
    }

    // Calls solve(cols) with each chunk of B, or of the identity, in `x()`, and stores what it leaves there in X.
    // Row i of B lies in row before[i] of the tile, and row i of X in row after[i]. A body that `has_rhs` gets no copy.
    template <class Solve, class Order = Unmoved>
    __device__ __forceinline__ void solve_chunks(
        bool failed, Solve solve, Order before = {}, Order after = {}, bool has_rhs = false
    ) const {
        const Call& call = member.call;
        const Tile<T> tile = x();
#pragma unroll 1
        for (Index chunk = 0; chunk < tiling.chunks(); ++chunk) {
            const Index first = (chunk * tiling.parts() + part) * tiling.chunk;
            const Index left = tiling.whole ? tiling.chunk : member.geometry.columns.count - first;
            const int cols = max(Index(0), min(Index(tiling.chunk), left));
            const auto column = [=](int j) { return member.geometry.columns.offset(1, first + j); };
            if (call.b != ABSENT) {
                if (!has_rhs) fetch_rhs(first, cols, before);
            } else {
                team.each(call.n * tile.pitch / LENGTH, [&](int v) { tile.vector(0, v * LENGTH) = {}; });
                team.sync();
                team.each(cols, [&](int j) { tile(before[first + j], j) = T(1); });
            }
            await();
            solve(cols);
            if (call.x != ABSENT) store<AXES == 1>(call.x, tile, call.n, cols, column, after, failed, AsHeld{});
            team.sync();
        }
    }
};

// `Body::run(worker)` starts while the matrix is on its way, so that its own loads overlap, and must `await` it.
template <class Body, class T, class Shape, int AXES, class KnownBody, class KnownTiling>
__global__ void __launch_bounds__(Shape::THREADS, Shape::BLOCKS) per_team(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Body given_body, GRID_CONSTANT TeamTiling given_tiling,
    CALL_ARRAYS
) {
    extern __shared__ __align__(16) char block_shared[];
    constexpr int LANES = Shape::LANES;
    constexpr bool IS_BLOCK = Team<LANES>::IS_BLOCK;
    __builtin_assume(threadIdx.x < Shape::THREADS);
    const Body& body = KnownBody::in(given_body);
    const TeamTiling& tiling = KnownTiling::in(given_tiling);
    const Index parts = tiling.parts(), items = geometry.members.count * parts;
    const Index own = IS_BLOCK ? blockIdx.x : thread_in_grid() / LANES;
    const int live_teams = IS_BLOCK ? 1 : min(items - own + threadIdx.x % WARP / LANES, Index(WARP / LANES));
    if (__all_sync(ALL_LANES, live_teams <= 0)) return;  // the vote tells the compiler that the warp stays together
    const Index item = min(own, items - 1), index = parts == 1 ? item : item / parts;
    char* const shared = block_shared + (IS_BLOCK ? 0 : tiling.start(threadIdx.x / LANES));
    const Member<AXES> member = MEMBER_OF(geometry, body, index);
    const Team<LANES> team{shared + tiling.mailbox_at};
    const Worker<T, Shape, AXES> worker{member, tiling, team, shared, item - index * parts, live_teams};
    worker.fetch_matrix();
    body.run(worker);
}
