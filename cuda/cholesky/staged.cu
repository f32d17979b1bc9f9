// The steps around cuSOLVER's Cholesky. It sees neither NaN nor infinity, and leaves its info in `iwork`.
#include "cholesky/call.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/staged.cuh"
#include "drivers/status.cuh"
#include "triangular/careful.cuh"

// Finds the first minor that is not positive, and the members whose pivots may be subnormal.
struct Inspect : Cholesky {
    template <int LANES, class T, int AXES> __device__ void run(Team<LANES> team, const Staged<T, AXES>& staged) const {
        constexpr Real<T> TINY = sizeof(Real<T>) == 4 ? 0x1p-80 : 0x1p-918;  // the least normal, over epsilon squared
        const Strided<T> a = staged.original(), l = staged.factors();
        Status& status = staged.status();
        const auto is_tiny = [&](int i) { return (0 < real_part(a(i, i))) & (real_part(a(i, i)) < TINY); };
        const auto row_has_nan = [&](int i) {
            bool found = is_nan(real_part(a(i, i)));
            for (int j = 0; j < i; ++j) found |= is_nan(a(i, j));
            return found;
        };
        // The library may pass a NaN that an overflow has made.
        const int reported = staged.iwork[staged.number()];
        bool any_fails = false, any_tiny = false;
#pragma unroll 8
        for (unsigned i = team.rank(); i < n; i += team.size()) any_fails |= fails(l(i, i)), any_tiny |= is_tiny(i);
        const int unreported = team.any(any_fails) && !reported ? n : 0;
        const int failure = reported + team.first(unreported, [&](int i) { return fails(l(i, i)); });
        const int hidden = team.first(!status.has_nan ? 0 : failure ? failure : n, row_has_nan);
        const bool extreme = team.first(team.size(), [=](int) { return any_tiny; });
        if (team.rank() == 0) status.info = hidden ? hidden : failure, status.extreme_pivot = extreme;
    }
};

// Returns the order of the first minor that is not positive, or 0. It writes above the diagonal too.
template <class T> __device__ int factor_unblocked(Team<MAX_THREADS> team, Strided<T> a, int n) {
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
        const Root<T> root(real_part(a(k, k)));
        if (!(root.value > 0)) return k + 1;
        team.sync();
        each_index(team, k, n, [&](int i) {
            const T element = either(i == k, T(root.value), root.divide(a(i, k)));
            a(k, i) = conjugate(element), a(i, k) = element;
        });
        const auto combine = [](T c, T left, T top) { return minus_product(c, left, top); };
        rank_one_update(team, a.from(k + 1, k + 1), a.from(k + 1, k), a.from(k, k + 1), n - k - 1, n - k - 1, combine);
    }
    return 0;
}

// For an inverse it stops at inv(L), as the library does.
struct Redo : Cholesky {
    // Also with a NaN, since the minors before it decide the info.
    __device__ bool takes(const Status& status) const {
        return factored ? status.redone() : status.has_infinity || status.extreme_pivot;
    }

    template <class T, int AXES>
    __device__ void run(Team<MAX_THREADS> team, const Staged<T, AXES>& staged, char*) const {
        const Strided<T> a = staged.original(), l = staged.factors();
        if (!factored) {
            each_index(team, a, n, n, [&](int i, int j) { l(i, j) = i >= j ? a(i, j) : T(0); });
            const int failure = factor_unblocked(team, l, n);
            if (team.rank() == 0) staged.status().info = failure;
        }
        solve_again(team, staged, [&](Strided<T> columns, int cols) {
            // L^H x = y is L^T conj(x) = conj(y).
#pragma unroll 1
            for (int backward = 0; backward <= solves(); ++backward) {
                sweep_unblocked(team, backward ? l.transposed() : l, n, !backward, true, columns, cols);
                const auto turn = [&](int i, int j) { columns(i, j) = ::conjugate(columns(i, j)); };
                if (is_complex<T> && solves()) each_index(team, columns, n, cols, turn);
            }
        });
    }
};

// Makes an inverse exactly Hermitian. A warp takes a column.
struct Mirror : Cholesky {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int j) const {
        const Strided<T> inverse = staged.solved();
        for (unsigned i = j + team.lane(); i < n; i += WARP)
            inverse(j, i) = either(i == j, T(real_part(inverse(i, j))), ::conjugate(inverse(i, j)));
    }
};

struct Report : Cholesky {
    template <int LANES, class T, int AXES> __device__ void run(Team<LANES> team, const Staged<T, AXES>& staged) const {
        staged.member.report(staged.status().info, team.rank(), team.size());
    }
};
