// The inverse of a matrix that fits in a team's registers, by Gauss-Jordan elimination in place.
//
// LU's steps update the retired rows anyway. Here that work counts, and the columns that are done take the identity's.
// The pivots and U are LU's, and X is inv(U) inv(L) P, whose left residual is as small as that of LAPACK's getri
// unless inv(L) is large. Such a member, like a suspect or one that overflows, is inverted again by getri's method.
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "drivers/per_team.cuh"
#include "lu/call.cuh"
#include "lu/careful.cuh"
#include "lu/handover.cuh"
#include "lu/pivots.cuh"
#include "lu/slab.cuh"
#include "lu/team_factors.cuh"
#include "lu/unblocked.cuh"

// Leaves the inverse as `TeamInverse::store` does. Returns the info.
template <int LANES, class T> __device__ __noinline__ int invert_in_shared(SharedMember<T> shared, int positions_at) {
    const Team<LANES> team{shared.shared(shared.mailbox_at)};
    const Factorisation<T, int> member = shared.factorisation({}, 0);
    const int n = shared.n;
    team.sync();
    member.refactor(team, n, n, true, false);
    member.settle(team, n);
    team.sync();
    const int info = team.first(n, [&](int k) { return is_zero(member.factors(k, k)); });
    int* const positions = &at<int>(shared.shared(positions_at));
    each_index(team, 0, n, [&](int i) { positions[i] = final_position(i, n, [&](int k) { return member.swaps[k]; }); });
    each_index(team, 0, n, [&](int i) { member.swaps[i] = i; });
    if (!info) invert_factors(team, member.factors, n, member.room);
    return info;
}

// The leading warp keeps the vector that it works on at the back of its slab, and stores pivot rows in that order.
template <class T, class Shape>
struct Rotated {
    static constexpr unsigned COLS = Shape::COLS, LENGTH = Vector<T>::LENGTH;

    __device__ static int shifted(unsigned i, unsigned j, bool back) {
        const unsigned first = Shape::LANES > WARP ? j / COLS * COLS : 0;
        const unsigned shift = (i - first) / LENGTH * LENGTH + LENGTH, moved = j + (back ? COLS - shift : shift);
        return Shape::LANES > WARP && i - first >= COLS ? j : moved < first + COLS ? moved : moved - COLS;
    }
    __device__ static int place(int i, int j) { return shifted(i, j, true); }
    __device__ static int column(int i, int place) { return shifted(i, place, false); }
};

template <class T, class Shape, int AXES>
struct TeamInverse : TeamFactors<T, Shape, AXES, Rotated<T, Shape>> {
    using Base = TeamFactors<T, Shape, AXES, Rotated<T, Shape>>;
    using Base::a, Base::call, Base::room, Base::team, Base::worker;
    using S = SharingSlab<T, Shape>;
    static constexpr int ROWS = S::ROWS, LENGTH = S::LENGTH, VECTORS = S::VECTORS, LAST = VECTORS - 1;
    static constexpr int LARGEST_LOWER = 1024;  // of inv(L)'s RowSizes. A random matrix stays far below

    // A vector of steps. The vector goes to the back of the slab, so one copy of this code serves all.
    __device__ __forceinline__ void lead(S& slab, int step) const {
#pragma unroll
        for (auto& row : slab.a) {
            const Vector<T> front = row[0];
#pragma unroll
            for (int v = 0; v < VECTORS; ++v) row[v] = v < LAST ? row[v + 1] : front;
        }
        Vector<T> made[ROWS] = {};
#pragma unroll
        for (int own = 0; own < LENGTH; ++own) {
            const int k = step + own;
            if (own && call.n % LENGTH && own >= call.n % LENGTH && k >= call.n) break;
            const unsigned chosen = slab.find_pivot(LAST, own);
            bool is_pivot[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) is_pivot[r] = slab.position[r] == chosen;
            slab.swap(k, chosen, 0, ROWS * S::WIDTH);
            Vector<T> pivot_row = slab.tile.vector(k, LAST * LENGTH);
            const Divisor<T> divisor(pivot_row[own], true);
            T multipliers[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                Vector<T>& row = slab.a[r][LAST];
                made[r][own] = multipliers[r] = either(is_pivot[r], T(0), divisor.divide(row[own], true));
                subtract_multiple(row, multipliers[r], pivot_row);
                row[own] = either(is_pivot[r], T(1), -multipliers[r]);
            }
            slab.update(k, multipliers, 0, LAST);
        }
        const bool is_last = (step + LENGTH) % Shape::COLS == 0 || step + LENGTH >= call.n;
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (team.IS_BLOCK) slab.hand_over(step, is_last, r, made[r]);
    }

    // Leaves the rows undivided by their pivots. The tile gets U, and inv(L) below it. The warps lead in turn.
    __device__ __forceinline__ void eliminate(S& slab) const {
        slab.load();
#pragma unroll 1
        for (int step = 0; step < call.n; step += LENGTH) {
            const bool leads = !team.IS_BLOCK || step / Shape::COLS == team.warp();
            if (leads) lead(slab, step);
            if (team.IS_BLOCK) team.sync();
            if (leads) continue;
            slab.follow(step, call.n);
            const int next = step + LENGTH;
            if (next == team.warp() * Shape::COLS && next < call.n) slab.take_positions(next);
        }
        team.sync();
        if (team.IS_BLOCK) slab.take_positions(0);
    }

    // Divides the rows and stores them. Element (i, j) of the inverse is then in row swaps[i] and column positions[j].
    // Returns whether one is not finite.
    __device__ __forceinline__ bool store(S& slab, const T (&pivots)[ROWS]) const {
        T zeros = T(0);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (!slab.has_row(r)) continue;
            const int i = slab.row(r), k = slab.position[r] & ~RETIRED;
            const Divisor<T> divisor(pivots[r]);
#pragma unroll
            for (Vector<T>& vector : slab.a[r])
#pragma unroll
                for (T& element : vector.item) {
                    element = divisor.divide(element, true);
                    zeros = zeros + element * Real<T>(0);
                }
            slab.store_vectors(slab.address(i), r, 0, VECTORS);
            if (team.warp() == 0) this->swaps()[k] = i, this->positions()[i] = Rotated<T, Shape>::place(call.n - 1, k);
        }
        return is_nan(zeros);
    }

    __device__ __forceinline__ void run() const {
        const int n = call.n, swaps_at = worker.tiling.scratch_at, positions_at = swaps_at + this->positions_at();
        team.each(n, [&](int i) {
            for (int j = n; j < Shape::COLS * team.warps(); ++j) a(i, j) = T(0);
        });
        worker.await();
        Vector<T> held[ROWS][VECTORS];
        unsigned position[ROWS];
        S slab{{team, a.from(0, team.warp() * Shape::COLS), n, Shape::COLS, held, position}, room()};
        eliminate(slab);

        const auto sizes = this->measure_rows(true);
        bool is_rare = (this->may_have_suspect(sizes) && this->has_suspect()) || sizes.lower > LARGEST_LOWER;
        T pivots[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int k = slab.has_row(r) ? position[r] & ~RETIRED : 0;
            pivots[r] = this->element(k, k);
        }
        team.sync();
        is_rare |= store(slab, pivots);
        team.sync();

        int info = 0;
        if (team.any(is_rare)) {
            // A zero pivot has decided the matter unless an infinite one came first. So has NaN, which has spread.
            unsigned found = 0;  // the first such step with its bits inverted, over a bit for zero. Or else 1 for NaN
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const bool is_extreme = is_zero(pivots[r]) || is_infinite(pivots[r]);
                const unsigned own = is_extreme ? ~position[r] << 1 | is_zero(pivots[r]) : is_nan(pivots[r]);
                if (slab.has_row(r)) found = max(found, own);
            }
            found = team.largest_in_lanes(found);
            if (found % 2 == 0) found = 0;
            if (!team.IS_BLOCK || !found)
                info = this->each_rare_member(is_rare && !found, [&](SharedMember<T> member, int) {
                    return invert_in_shared<Base::HELPERS>(member, member.factors_at + positions_at);
                });
            if (found > 1) info = (~found >> 1) + 1;
        }
        worker.report(info);
        worker.write(call.x, n, n, info, [=](int i, int j, T, Tile<T> tile) {
            char* const shared = reinterpret_cast<char*>(tile.origin);
            return tile((&at<int>(shared, swaps_at))[i], (&at<int>(shared, positions_at))[j]);
        });
    }
};

struct InversePerTeam : Lu {
    template <class T, class Shape, int AXES>
    __device__ __forceinline__ void run(const Worker<T, Shape, AXES>& worker) const {
        TeamInverse<T, Shape, AXES>{{worker, *this, worker.team, worker.a()}}.run();
    }
};
