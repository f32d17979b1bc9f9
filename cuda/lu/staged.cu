// The steps around cuBLAS's and cuSOLVER's LU: the checks, the careful path, and the results that they do not make.
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/staged.cuh"
#include "drivers/status.cuh"
#include "lu/call.cuh"
#include "lu/careful.cuh"
#include "lu/condition.cuh"
#include "lu/determinant.cuh"
#include "lu/exact.cuh"
#include "lu/pivots.cuh"
#include "lu/refinement.cuh"
#include "lu/squares.cuh"
#include "lu/suspects.cuh"
#include "triangular/careful.cuh"

// A member's part of `work`, which only det and rcond have. It starts as zeros.
struct Scales {
    double peak, norm, inverse_norm;
    int exponent;  // to add to the determinant's
};

struct LuStep : Lu {
    // They count from 1.
    template <class S> __device__ int* swaps_of(const S& staged) const {
        return staged.iwork + staged.number() * steps();
    }
    template <class S> __device__ Scales& scales_of(const S& staged) const {
        return reinterpret_cast<Scales*>(staged.work)[staged.number()];
    }
    template <class S> __device__ int scaling_of(const S& staged) const {
        return rcond == ABSENT ? 0 : -split(scales_of(staged).peak).exponent;
    }
};

// A warp takes a column, and raises one of the `Scales` to its size. The matrix is scaled once its peak is known.
template <double Scales::*FIELD>
struct Measure : LuStep {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int j) const {
        using R = Real<T>;
        const Strided<T> a = FIELD == &Scales::inverse_norm ? staged.solved() : staged.factors();
        const auto own = measure_column<T>(a, j, team.lane(), WARP, n, FIELD == &Scales::norm ? scaling_of(staged) : 0);
        const double size = FIELD == &Scales::peak ? team.reduce(own.peak, larger_or_nan<R>)
                                                   : team.reduce(own.sum, [](R s, R t) { return s + t; });
        // Unsigned bits order as the sizes do, with NaN on top.
        auto* const bits = reinterpret_cast<unsigned long long*>(&(scales_of(staged).*FIELD));
        if (team.lane() == 0) atomicMax(bits, __double_as_longlong(size));
    }
};

// Leaves valid swaps in the workspace, whatever the user or the library gave, and looks for extreme pivots.
// `info` becomes BAD_PIVOTS, or a zero pivot that the library found while it could still be trusted.
struct Inspect : LuStep {
    template <int LANES, class T, int AXES> __device__ void run(Team<LANES> team, const Staged<T, AXES>& staged) const {
        using R = Real<T>;
        const Strided<T> a = staged.factors();
        Status& status = staged.status();
        int* const swaps = swaps_of(staged);
        const auto given = [&](int i) { return staged.member.integer(pivots, i); };
        const bool bad = factored && team.first(steps(), [&](int i) { return !valid_pivot(i, given(i)); });
        Span<R> span{not_a_number<R>(), 0};
        bool unusual = false;
#pragma unroll 4
        for (unsigned i = team.rank(); i < steps(); i += team.size()) {
            const int found = factored || !pivot ? 0 : swaps[i], row = factored ? given(i) : found;
            const int valid = !bad && valid_pivot(i, row) ? row : i + 1;
            if (valid != found) swaps[i] = valid;
            const T diagonal = a(i, i);
            span = {fmin(span.least, pivot_size(diagonal)), fmax(span.largest, pivot_size(diagonal))};
            unusual |= zero_fails() && !is_moderate(diagonal);
        }
        const R largest = team.reduce(span.largest, [](R s, R t) { return fmax(s, t); });
        unusual |= settles_suspects() && span.least < least_safe_pivot(largest);
        const bool suspect = team.first(team.size(), [=](int) { return unusual; });

        // A library may skip the swap that brings a subnormal pivot, and leave a zero in its place.
        const auto is_zero_pivot = [&](int i) { return is_zero(a(i, i)) && (factored || swaps[i] == i + 1); };
        const auto is_extreme = [&](int i) { return !is_moderate(a(i, i)) && !is_zero_pivot(i); };
        const int extreme = team.first(suspect ? steps() : 0, is_extreme);
        const bool trusted = suspect && !factored && !status.has_infinity;
        const int zero = team.first(!trusted ? 0 : extreme ? extreme : steps(), is_zero_pivot);
        if (team.rank() == 0) {
            status.info = bad ? BAD_PIVOTS : zero;
            // getrfBatched leaves wrong factors behind a zero pivot.
            if (extreme || (zero && pivot && staged.workspace.batched)) status.extreme_pivot = true;
            status.suspect = suspect;
            if (bad && staged.member.outcome) staged.statuses->call_refused = true;
        }
    }
};

// A warp takes 32 rows.
struct FindPositions : LuStep {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int part) const {
        const unsigned row = unsigned(part) * WARP + team.lane();
        if (row >= m || (p_indices && staged.statuses->call_refused)) return;
        const int* const swaps = swaps_of(staged);
        int& position = p_indices ? staged.member.integer(p, row) : staged.positions[staged.number() * m + row];
        position = final_position(row, steps(), [=](int step) { return swaps[step] - 1; });
    }
};

// LANES threads take a pivot. Its column alone clears nearly every one, so L is seldom read.
template <int LANES>
struct Screen : LuStep {
    template <class T, int AXES> __device__ void run(Team<WARP> warp, const Staged<T, AXES>& staged, int part) const {
        using R = Real<T>;
        const Team<LANES> team{};
        const int index = part * (WARP / LANES) + warp.lane() / LANES, k = min(index, n - 1);
        const Strided<T> a = staged.factors();
        const auto sum = [](auto s, auto t) { return s + t; };
        const R pivot = pivot_size(a(k, k));
        R column = 0;
#pragma unroll 8
        for (int j = team.lane(); j < k; j += LANES) column += pivot_size(a(j, k));
        column = team.reduce(column, sum);
        if (!warp.any(may_be_suspect(pivot, column, R(0), n))) return;
        Status& status = staged.status();
        if (n <= SURE_SIZE) {
            if (all_signs(warp, a, n, R(0)).may_have_suspect() && warp.lane() == 0) status.suspect = true;
            return;
        }
        const bool small = team.reduce(terms_of(a, n, k, team.lane(), LANES), sum).dwarf(pivot, n);
        if (small && index < n && team.lane() == 0 && atomicExch(&status.small_pivot, k + 1)) status.suspect = true;
    }
};

// The scratch holds the careful path's room, then its residues.
struct Redo : LuStep {
    __device__ bool takes(const Status& status) const {
        return status.redone() || ((status.suspect || status.small_pivot) && !status.has_nan);
    }

    template <class T, int AXES>
    __device__ void run(Team<MAX_THREADS> team, const Staged<T, AXES>& staged, char* scratch) const {
        const Status& status = staged.status();
        const Strided<T> a = staged.factors();
        int* const swaps = swaps_of(staged);
        if (!factored) {
            constexpr Index SIZE = sizeof(Residue);
            const Strided<Residue> residues{scratch + Index(steps()) * ROOM_ROW_BYTES<T>, SIZE, n * SIZE};
            const Factorisation<T, Index> own{
                staged.original(), a, residues, &at<T>(scratch), swaps, 1, scaling_of(staged), wanted()
            };
            if constexpr (sizeof(Real<T>) == 4) {
                const bool alone = n > LONG_SUMS && !status.suspect && !status.redone();
                if (alone && survives_refinement(team, own, n, status.small_pivot - 1)) return;
            }
            if (status.redone()) own.refactor(team, m, n, pivot, false);
            const int exponent = settles_suspects() ? own.settle(team, n) : 0;
            if (exponent && team.rank() == 0) scales_of(staged).exponent = exponent;
            // The library's zero stands where our own factors have none. Where it may come from an underflow, as that
            // of a square in the complex getrfBatched, our own pivot must be rounding error too.
            const int k = status.info - 1;
            const bool doubted = det != ABSENT || (is_complex<T> && staged.workspace.batched);
            if (status.redone() && k >= 0 && !team.first(steps(), [&](int i) { return is_zero(a(i, i)); }))
                if (!doubted || team.any(terms_of(a, n, k).dwarf(pivot_size(a(k, k)), n)))
                    own.zero_pivot(team, m, n, k);
        }
        if (!status.redone()) return;
        solve_again(team, staged, [&](Strided<T> columns, int cols) {
            const auto permute = [&](bool backward) {
#pragma unroll 1
                for (int done = 0; done < n; ++done) {
                    const int i = backward ? n - 1 - done : done;
                    swap_rows(team, columns, cols, i, swaps[i] - 1);
                }
            };
            if (!transpose) permute(false);
#pragma unroll 1
            for (int forward = 1; forward >= 0; --forward)
                sweep_unblocked(team, transpose ? a.transposed() : a, n, forward, forward == transpose, columns, cols);
            if (transpose) permute(true);
        });
    }
};

// Writes the small results, once the factors are final.
struct Conclude : LuStep {
    template <int LANES, class T, int AXES> __device__ void run(Team<LANES> team, const Staged<T, AXES>& staged) const {
        using R = Real<T>;
        const Member<AXES>& member = staged.member;
        const Strided<T> a = staged.factors();
        Status& status = staged.status();
        const int* const swaps = swaps_of(staged);
        // A library saw something else in place of a NaN, so a zero pivot of its factors says nothing.
        const bool masked = status.has_nan && !factored, bad = status.info == BAD_PIVOTS;
        const bool may_fail = zero_fails() && !masked && (status.suspect || status.small_pivot || status.redone());
        const int zero = team.first(may_fail ? steps() : 0, [&](int i) { return is_zero(a(i, i)); });
        const int failure = bad ? BAD_PIVOTS : zero;
        if (team.rank() == 0) status.info = failure;
        member.report(failure, team.rank(), team.size());
        if (staged.statuses->call_refused) return;

        if (lu != ABSENT) {
            for (unsigned i = team.rank(); i < steps(); i += team.size()) member.integer(pivots, i) = swaps[i];
        } else if (det != ABSENT) {
            Scaled<T> whole = product<T>(team, n, [&](int i) { return swaps[i] == i + 1 ? a(i, i) : -a(i, i); });
            whole.exponent += scales_of(staged).exponent;
            if (team.rank() == 0) write_determinant(member, *this, whole, bad || masked);
        } else if (rcond != ABSENT && team.rank() == 0) {
            const Scales& scales = scales_of(staged);
            const R norm = masked ? not_a_number<R>() : R(scales.norm);
            const bool fails = failure || status.has_infinity;
            at<R>(member.start(rcond)) = reciprocal_condition(norm, R(scales.inverse_norm), fails, n);
        }
    }
};
