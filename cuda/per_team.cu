// A matrix per team of threads, in shared memory. One launch reads each operand once and writes only the results.
#include "async.cuh"
#include "careful.cuh"
#include "elimination.cuh"
#include "refusal.cuh"

// A team's part of shared memory, from `gpu_tiling.TeamTiling`. The matrix comes first.
struct Tiling {
    alignas(8) int team_bytes, sides_at, divisors_at, swaps_at, positions_at, mailbox_at;
    alignas(8) int pitch, sides_pitch;
    alignas(8) int chunk;      // the right-hand sides that are in shared memory at once
    alignas(8) unsigned down;  // a bit for each slot: whether neighbouring lanes copy down a column
    alignas(8) bool whole;     // whether one chunk holds all right-hand sides
    Index parts, chunks;       // if not: the teams that share a member, and the chunks that each takes
};

template <class T, int LANES, int AXES>
struct Job {
    using R = Real<T>;
    const Geometry<AXES>& geometry;
    const Options& call;
    const Tiling& tiling;
    Member<AXES> member;
    Team<LANES> team;
    char* shared;
    Index part;
    bool live;  // a spare team in the last warp repeats the last one's work, and writes nothing

    __device__ Tile<T> a() const { return {&at<T>(shared), tiling.pitch}; }
    __device__ Tile<T> x() const { return {&at<T>(shared, tiling.sides_at), tiling.sides_pitch}; }
    __device__ Divisor<T>* divisors() const { return &at<Divisor<T>>(shared, tiling.divisors_at); }
    __device__ int* swaps() const { return &at<int>(shared, tiling.swaps_at); }
    __device__ int* positions() const { return &at<int>(shared, tiling.positions_at); }
    __device__ int steps() const { return min(call.m, call.n); }

    // Calls visit(element, i, j, tile_row(i)) for a block of an array, with neighbouring lanes going down a column or
    // along a row. The inner loops only add: the compiler would leave 64-bit products in them.
    template <bool EVEN, class Column, class Row, class Visit>
    __device__ void each_element(Slot slot, int rows, int cols, Column column, Row tile_row, Visit visit) const {
        char* const start = member.start(slot);
        if (tiling.down >> slot & 1) {
            const Index step = team.warps() * geometry.cols[slot];
#pragma unroll 1
            for (int i = team.lane(); i < rows; i += team.WIDTH) {
                char* const row = start + i * geometry.rows[slot];
                char* element = row + column(team.warp());
                T* const in_tile = tile_row(i);
#pragma unroll(EVEN ? 4 : 1)
                for (int j = team.warp(); j < cols; j += team.warps()) {
                    visit(element, i, j, in_tile + j);
                    element = EVEN ? element + step : row + column(j + team.warps());
                }
            }
        } else {
            const Index step = team.warps() * geometry.rows[slot];
#pragma unroll 1
            for (int j = team.lane(); j < cols; j += team.WIDTH) {
                char* element = start + column(j) + team.warp() * geometry.rows[slot];
#pragma unroll 4
                for (int i = team.warp(); i < rows; i += team.warps(), element += step)
                    visit(element, i, j, tile_row(i) + j);
            }
        }
    }

    template <class Visit> __device__ void each_of(Slot slot, int rows, int cols, Visit visit) const {
        const Tile<T> tile = a();
        const auto column = [&](int j) { return j * geometry.cols[slot]; };
        each_element<true>(slot, rows, cols, column, [=](int i) { return &tile(i, 0); }, visit);
    }

    template <class Visit> __device__ void each_side(Slot slot, bool moves, Index first, int cols, Visit visit) const {
        const Tile<T> tile = x();
        const auto column = [&](int j) { return geometry.columns.offset(slot == RESULT, first + j); };
        const auto tile_row = [&](int i) { return &tile(moves ? positions()[i] : i, 0); };
        each_element<AXES == 1>(slot, call.n, cols, column, tile_row, visit);
    }

    // Returns whether a given pivot is out of range. The swaps of such a member are dropped.
    __device__ bool load() const {
        const Band read = call.read;
        if (read.lowest < 0 && read.highest > 0) {
            each_of(MATRIX, call.m, call.n, [](char* element, int, int, T* in_tile) { fetch(in_tile, element); });
        } else {
            each_of(MATRIX, call.m, call.n, [=](char* element, int i, int j, T* in_tile) {
                if (read.holds(i, j)) fetch(in_tile, element);
            });
        }
        bool bad = false;
        if (call.source == Source::FACTORS) {
            const int i = team.rank();
            const int given = i < steps() ? at<int>(member.start(PIVOTS), i * geometry.rows[PIVOTS]) : 0;
            bad = team.first(steps(), [&](int) { return !call.valid_pivot(i, given); });
            if (i < steps()) swaps()[i] = bad ? i : given - 1;
        }
        await_fetches();
        team.sync();
        return bad;
    }

    __device__ void find_positions() const {
        const int swap_count = call.source == Source::TRIANGLE ? 0 : steps(), row = team.rank();
        if (row < call.m) positions()[row] = final_position(row, swap_count, [&](int step) { return swaps()[step]; });
        team.sync();
    }

    __device__ R norm(Tile<T> tile, int cols) const {
        R sum = 0;
        if (team.rank() < cols)
#pragma unroll 1
            for (int i = 0; i < call.n; ++i) sum += modulus(tile(i, team.rank()));
        return team.reduce(sum, larger_or_nan<R>);
    }

    // Returns the exponent of the factor.
    __device__ int scale_below_one() const {
        const int j = team.rank(), rows = j < call.n ? call.n : 0;
        R peak = 0;
#pragma unroll 1
        for (int i = 0; i < rows; ++i) peak = fmax(peak, larger_part(a()(i, j)));
        const int exponent = split(team.reduce(peak, larger_or_nan<R>)).exponent;
#pragma unroll 1
        for (int i = 0; i < rows; ++i) a()(i, j) = times_power_of_two(a()(i, j), -exponent);
        team.sync();
        return -exponent;
    }

    // Whether this thread's pivot is suspect. The pivots' sizes pass through the divisors' room, to be read as vectors.
    __device__ bool screen() const {
        const int k = team.rank() < call.n ? team.rank() : 0;
        const R pivot = pivot_size(a()(k, k));
        Strip<R>* const pivots = &at<Strip<R>>(shared, tiling.divisors_at);
        if (team.rank() < call.n) reinterpret_cast<R*>(pivots)[k] = pivot;
        team.sync();
        Terms<R> terms;
        const auto add_panel = [&](int first, int count) {
            Strip<T> lower = a().from(0, first).strip(k);
            Strip<R> sizes = pivots[unsigned(first) / PANEL];
#pragma unroll
            for (int t = 0; t < PANEL; ++t)
                if (t < count) terms.add(pivot_size(lower[t]), pivot_size(a()(first + t, k)), sizes[t]);
        };
        const int own_panel = k & -PANEL;
#pragma unroll 1
        for (int first = 0; first < own_panel; first += PANEL) add_panel(first, PANEL);
        add_panel(own_panel, k & (PANEL - 1));
        team.sync();
        return team.rank() < call.n && terms.suspect(pivot, call.n);
    }

    // A whole warp takes each of its suspect members in turn. Returns the exponent to add to the determinant's.
    __device__ int settle(bool suspect, int scaling) const {
        constexpr int HELPERS = LANES > WARP ? LANES : WARP;
        const Team<WARP> warp{};
        int exponent = 0;
        unsigned waiting = team.IS_BLOCK ? 1 : __ballot_sync(ALL_LANES, suspect);
        while (waiting) {
            const int lane = __ffs(waiting) - 1, first_lane = lane - lane % team.WIDTH;
            waiting &= ~(ALL_LANES >> (WARP - team.WIDTH) << first_lane);
            const int at = team.IS_BLOCK ? 0 : (threadIdx.x - warp.lane() + lane) / LANES * tiling.team_bytes;
            const int found = settle_in_shared<T, HELPERS>(
                warp.from_lane(member.start(MATRIX), lane), geometry.rows[MATRIX], geometry.cols[MATRIX], call.n,
                call.product, warp.from_lane(scaling, lane), at, tiling.pitch, at + tiling.divisors_at,
                at + tiling.swaps_at, at + tiling.mailbox_at
            );
            if (warp.lane() - team.lane() == first_lane) exponent = found;
        }
        return exponent;
    }

    // Turns the factors into those of op(A), and makes what the sweeps need.
    __device__ void prepare_sweeps() const {
        const int n = call.n, i = team.rank();
        if (i < n) {
            if (call.transpose || call.conjugate) {
                const auto op = [&](T value) { return call.conjugate ? conjugate(value) : value; };
#pragma unroll 1
                for (int j = 0; j <= i; ++j) {
                    const T below = op(a()(i, j)), above = op(a()(j, i));
                    a()(i, j) = call.transpose ? above : below;
                    a()(j, i) = call.transpose ? below : above;
                }
            }
            divisors()[i] = Divisor<T>(a()(i, i));
#pragma unroll 1
            for (int j = n; j % PANEL; ++j) a()(i, j) = T(0);
        }
        find_positions();
    }

    // The swaps come before the sweeps, or after them for a transpose. Returns the norm of the inverse, if asked for.
    __device__ R solve(bool failed) const {
        prepare_sweeps();
        R inverse_norm = 0;
#pragma unroll 1
        for (Index chunk = 0; chunk < tiling.chunks; ++chunk) {
            const Index first = (chunk * tiling.parts + part) * tiling.chunk;
            const Index left = tiling.whole ? tiling.chunk : geometry.columns.count - first;
            const int cols = max(Index(0), min(Index(tiling.chunk), left));
            if (call.product == Product::SOLUTION) {
                each_side(SIDES, !call.transpose, first, cols, [](char* element, int, int, T* in_tile) {
                    fetch(in_tile, element);
                });
                await_fetches();
            } else if (team.rank() < cols) {
                const int one = positions()[first + team.rank()];
#pragma unroll 4
                for (int i = 0; i < call.n; ++i) x()(i, team.rank()) = T(i == one);
            }
            team.sync();
            if (call.forward) sweep<true>(team, a(), call.n, call.forward_divides, divisors(), x(), cols);
            if (call.backward) sweep<false>(team, a(), call.n, call.backward_divides, divisors(), x(), cols);
            if (call.product == Product::RCOND) {
                inverse_norm = larger_or_nan(inverse_norm, norm(x(), cols));
            } else if (live) {
                each_side(RESULT, call.transpose, first, cols, [=](char* element, int, int, T* in_tile) {
                    at<T>(element) = either(failed, not_a_number<T>(), *in_tile);
                });
            }
            team.sync();
        }
        return inverse_norm;
    }

    __device__ void write_factors() const {
        each_of(RESULT, call.m, call.n, [](char* element, int, int, T* in_tile) { at<T>(element) = *in_tile; });
        const int i = team.rank();
        if (i < steps()) at<int>(member.start(PIVOTS), i * geometry.rows[PIVOTS]) = swaps()[i] + 1;
    }

    __device__ void write_unpacked(bool bad) const {
        const auto write = [&](Slot slot, int rows, int cols, auto value) {
            each_of(slot, rows, cols, [&](char* element, int i, int j, T*) {
                at<T>(element) = bad ? not_a_number<T>() : value(i, j);
            });
        };
        const int m = call.m, row = team.rank();
        if (!call.p_indices) write(RESULT, m, m, [&](int i, int j) { return T(positions()[i] == j); });
        else if (row < m) at<int>(member.start(RESULT), row * geometry.rows[RESULT]) = positions()[row];
        write(SECOND, m, steps(), [&](int i, int j) { return i > j ? a()(i, j) : T(i == j); });
        write(THIRD, steps(), call.n, [&](int i, int j) { return i <= j ? a()(i, j) : T(0); });
    }

    __device__ void run() const {
        const bool refused = pivots_are_refused(member), bad = load(), leader = live && team.rank() == 0;
        R matrix_norm = 0;
        int scaling = 0, exponent = 0;
        if (call.product == Product::RCOND) {
            scaling = scale_below_one();
            matrix_norm = norm(a(), call.n);
            team.sync();
        }
        if (call.source == Source::MATRIX) factor(team, a(), call.m, call.n, call.pivot, swaps());
        bool may_have_zero = call.zero_fails;
        if (call.settles_suspects()) {
            const bool suspect = screen();
            may_have_zero = team.any(suspect);
            if (may_have_zero) exponent = settle(suspect, scaling);
        }
        const int zero = may_have_zero ? team.first(steps(), [&](int i) { return is_zero(a()(i, i)); }) : 0;
        const int info = bad ? BAD_PIVOTS : zero;
        if (live) member.report(info, part * team.size() + team.rank(), tiling.parts * team.size());
        if (refused) return;

        if (call.product == Product::FACTORS) {
            if (live) write_factors();
        } else if (call.product == Product::UNPACKED) {
            find_positions();
            if (live) write_unpacked(bad);
        } else if (call.product == Product::DET || call.product == Product::SLOGDET) {
            const auto signed_pivot = [&](int i) { return swaps()[i] == i ? a()(i, i) : -a()(i, i); };
            const Scaled<T> det = team.template product<T>(call.n, signed_pivot);
            if (leader) write_determinant(member, Scaled<T>{det.mantissa, det.exponent + exponent}, bad);
        } else {
            const R inverse_norm = solve(info != 0);
            if (leader && call.product == Product::RCOND)
                at<R>(member.start(RESULT)) = reciprocal_condition(matrix_norm, inverse_norm, info, call.n);
        }
    }
};

template <class T, int LANES, int AXES, class KnownOptions, class KnownTiling>
__global__ void __launch_bounds__(MAX_THREADS, 2) per_team(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Options given_options,
    const Tiling given_tiling, CALL_ARRAYS
) {
    extern __shared__ __align__(16) char block_shared[];
    constexpr bool IS_BLOCK = Team<LANES>::IS_BLOCK;
    const Options& call = KnownOptions::in(given_options);
    Tiling tiling = KnownTiling::in(given_tiling);
    if (tiling.whole) tiling.parts = tiling.chunks = 1;
    const Index items = geometry.members.count * tiling.parts;
    const Index own = IS_BLOCK ? blockIdx.x : thread_in_grid() / LANES;
    if (!IS_BLOCK && own - threadIdx.x % WARP / LANES >= items) return;
    const Index item = min(own, items - 1), index = tiling.parts == 1 ? item : item / tiling.parts;
    char* const shared = block_shared + (IS_BLOCK ? 0 : threadIdx.x / LANES * tiling.team_bytes);
    const Team<LANES> team{shared + tiling.mailbox_at};
    const Member<AXES> member = MEMBER_OF(geometry, call, index);
    const bool live = LANES >= WARP || own < items;
    Job<T, LANES, AXES>{geometry, call, tiling, member, team, shared, item - index * tiling.parts, live}.run();
}
