// Least squares and the pseudo-inverse of a member in its team's room: all of it, or the steps around the libraries.
//
// F = QR is A or, if that is wide, its transpose. A tall system is x = R^+ Q^H b. A wide one is
// conj(x) = Q R^+H conj(b), which for the identity gives any pseudo-inverse.
#include "common/scalar.cuh"
#include "drivers/resident.cuh"
#include "least_squares/triangle.cuh"
#include "qr/held.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"

enum Step { ALL, LOAD, DECIDE, STORE };

struct Places : Sized {
    alignas(8) int ld, small_ld, width;  // so many right-hand sides are taken at a time
    Index each;                          // the columns of one B
    alignas(8) bool inverts;
    Index taus, f, c, shifts, residuals, u, v, parts, scratch;  // bytes into a room
};

// A room starts with this.
struct Verdict {
    int shift, rank;  // A was divided by 2^shift
};

// ROWS x K is F's size, if it is held in registers. So are WIDTH right-hand sides, with RHS_DOWN lanes to each.
template <class T, int DOWN, class Home, int ROWS = 0, int K = 0, int WIDTH = 0, int RHS_DOWN = DOWN>
struct Solver {
    using R = Real<T>;
    using I = typename Home::I;
    static constexpr int B = 1, INVERSE = 1, X = 2, RESIDUALS = 3, RANK = 4, NOT_FINITE = NOT_FINITE_SHIFT<R>;
    static constexpr int UNROLLED = Grid<Home::LANES, DOWN>::UNROLLED;

    const Places& p;
    const Home& home;
    const Grid<Home::LANES, DOWN> grid{home.team};
    const Grid<Home::LANES, RHS_DOWN> rhs_grid{home.team};
    const int rows = max(p.m, p.n), k = min(p.m, p.n);
    const bool is_wide = p.m < p.n, adjoint = is_wide || p.inverts;
    const R rtol = home.batch.tolerance >= 0 ? R(home.batch.tolerance) : rows * MACHINE_EPSILON<R>;
    const Strided<T, I> f = home.template matrix<T>(p.f, p.ld), c = home.template matrix<T>(p.c, p.ld);
    const Strided<T, I> u = small(p.u), inverse = small(p.v);
    Verdict& verdict = at<Verdict>(home.room());
    T* const taus = &at<T>(home.room(), p.taus);
    int* const shifts = &at<int>(home.room(), p.shifts);
    R* const residuals = &at<R>(home.room(), p.residuals);
    // A team takes whole Bs, of those that share the matrix.
    const Index shares = home.batch.shares, all_repeats = home.batch.repeats.count;
    const Index repeats = shares == 1 ? all_repeats : (all_repeats + shares - 1) / shares, span = repeats * p.each;

    __device__ Strided<T, I> small(I place) const { return home.template matrix<T>(place, p.small_ld); }
    __device__ Index first_repeat(Index item) const { return shares == 1 ? 0 : item % shares * repeats; }

    // Null for a column that the team `other` does not have.
    template <class E> __device__ E* element(int array, int other, int i, Index column) const {
        const Index item = home.first + other, j = first_repeat(item) * p.each + column;
        if (other >= home.items || column >= span || j >= home.batch.columns.count) return nullptr;
        return &at<E>(home.start(array, item), home.batch.columns.offset(array, j) + i * home.batch.rows[array]);
    }

    __device__ void load_matrix() const {
        home.load(MATRIX, p.m, p.n, is_wide ? f.transposed() : f);
        const R undo = scale_member(grid, f, rows, k);
        if (grid.rank() == 0) verdict = {exponent_of(undo), is_nan(undo) ? 0 : k};
        grid.each_entry(k, k, [&](int i, int j) { inverse(i, j) = T(i == j); });
        grid.sync();
    }

    // They are continued with zeros.
    __device__ void load_columns(Index first) const {
        const int given = p.inverts ? 0 : p.m;
        rhs_grid.each_entry(rows - given, p.width, [&](int i, int j) {
            c(given + i, j) = T(p.inverts && i == first + j);
        });
        if (p.inverts) return grid.sync();
        home.each_element(p.m, p.width, home.runs_down(B), [&](int other, int i, int j) {
            const T* const found = element<T>(B, other, i, first + j);
            const T b = found ? *found : T(0);
            home.of_team(other, c(i, j)) = either(adjoint, conjugate(b), b);
        });
        scale_columns(rhs_grid, c, p.m, p.width, shifts);
    }

    __device__ void sum_residuals() const {
#pragma unroll UNROLLED
        for (int left = 0; left < p.width; left += rhs_grid.ACROSS) {
            const int j = left + rhs_grid.column();
            R sum = 0;
#pragma unroll UNROLLED
            for (int i = k + rhs_grid.row(); i < (j < p.width && !adjoint ? rows : 0); i += RHS_DOWN)
                sum = plus_square(sum, c(i, j));
            if (!adjoint) sum = rhs_grid.sum_down(sum);
            if (j < p.width && rhs_grid.row() == 0) residuals[j] = sum;
        }
        grid.sync();
    }

    // The shift is the sum of two normal exponents, so each half of it is one.
    template <class E> __device__ static E restored(E value, int shift, int largest_shift) {
        const R half = largest_shift == NOT_FINITE ? not_a_number<R>() : power_of_two<R>(shift / 2);
        return value * half * power_of_two<R>(shift - shift / 2);
    }

    // Returns whether a right-hand side was not finite.
    __device__ bool store_columns(Index first) const {
        const auto solution = [&](int other, int i, int j) {
            const T x = home.of_team(other, c(i, j));
            const int up = p.inverts ? 0 : home.of_team(other, shifts[j]), down = home.of_team(other, verdict).shift;
            return restored(either(adjoint, conjugate(x), x), up - down, max(up, down));
        };
        if (p.inverts) {
            home.each_element(rows, p.width, home.runs_down(INVERSE) == is_wide, [&](int other, int i, int j) {
                const int column = first + j;
                if (other >= home.items || column >= k) return;
                const int down = is_wide ? i : column, across = is_wide ? column : i;
                home.template element<T>(INVERSE, other, down, across) = solution(other, i, j);
            });
            return false;
        }
        home.each_element(p.n, p.width, home.runs_down(X), [&](int other, int i, int j) {
            if (T* const x = element<T>(X, other, i, first + j)) *x = solution(other, i, j);
        });
        bool failed = false;
#pragma unroll UNROLLED
        for (int j = grid.rank(); j < p.width; j += grid.size()) {
            if (R* const residual = element<R>(RESIDUALS, home.place(), 0, first + j))
                *residual = restored(residuals[j], 2 * shifts[j], max(shifts[j], verdict.shift));
            failed |= shifts[j] == NOT_FINITE;
        }
        grid.sync();
        return failed;
    }

    // Stores the rank for each B. If one `has_failed`, those whose residuals hold a NaN become all NaN.
    __device__ void conclude(bool has_failed) const {
        if (p.inverts) return;
        has_failed = grid.any(has_failed);
        const Index first = first_repeat(home.item()), stop = home.live() ? min(repeats, all_repeats - first) : 0;
#pragma unroll 1
        for (Index repeat = grid.rank(); repeat < stop; repeat += grid.size()) {
            bool failed = false;
#pragma unroll 1
            for (Index j = repeat * p.each; has_failed && j < (repeat + 1) * p.each; ++j)
                failed |= is_nan(*element<R>(RESIDUALS, home.place(), 0, j));
            at<int>(home.start(RANK, home.item()), home.batch.repeats.offset(RANK, first + repeat)) =
                failed ? 0 : verdict.rank;
#pragma unroll 1
            for (Index j = repeat * p.each; failed && j < (repeat + 1) * p.each; ++j) {
                *element<R>(RESIDUALS, home.place(), 0, j) = not_a_number<R>();
#pragma unroll 1
                for (int i = 0; i < p.n; ++i) *element<T>(X, home.place(), i, j) = not_a_number<T>();
            }
        }
    }

    // A member that is not finite passes, as its results will be NaN.
    __device__ bool is_regular() const {
        return has_full_rank(grid, f, inverse, k, rtol) || verdict.shift == NOT_FINITE || !home.live();
    }

    __device__ Decomposed<T, I> decomposition() const { return {u, inverse, home.room() + p.scratch, k, 0}; }

    __device__ void find_rank(Decomposed<T, I>& svd, bool skips) const {
        const int rank = svd.find(grid, f, rtol, skips);
        if (!skips && grid.rank() == 0) verdict = {rank < 0 ? NOT_FINITE : verdict.shift, max(rank, 0)};
    }

    __device__ __forceinline__ void run() const {
        load_matrix();
        factor_qr<ROWS, K>(grid, f, rows, k, taus);
        substitute_columns<K, K>(grid, f, false, k, inverse, k, true);
        const bool regular = is_regular(), decomposes = grid.any(!regular);
        auto svd = decomposition();
        if (decomposes) find_rank(svd, regular), set_aside_triangle(regular);
        bool failed = false;
#pragma unroll 1
        for (Index first = 0; first < span; first += p.width) {
            load_columns(first);
            if (!adjoint) apply_q<ROWS, WIDTH, K>(rhs_grid, true, f, rows, k, taus, c, p.width);
            sum_residuals();
            if (decomposes) svd.solve(grid, adjoint, c, p.width, small(p.parts), residuals, regular);
            substitute_columns<K, WIDTH>(rhs_grid, f, adjoint, k, c, p.width);
            if (adjoint) apply_q<ROWS, WIDTH, K>(rhs_grid, false, f, rows, k, taus, c, p.width);
            failed |= store_columns(first);
        }
        conclude(failed);
    }

    // Where the SVD has taken R's place, the substitution is with the identity.
    __device__ void set_aside_triangle(bool skips) const {
        grid.each_entry(skips ? 0 : k, k, [&](int i, int j) {
            if (i <= j) f(i, j) = T(i == j);
        });
        grid.sync();
    }

    // Between the libraries' factorisation and their substitution.
    __device__ void decide() const {
        sum_residuals();
        if (!is_regular()) {
            auto svd = decomposition();
            find_rank(svd, false);
            svd.solve(grid, adjoint, c, p.width, small(p.parts), residuals, false);
        } else if (verdict.shift != NOT_FINITE) return;
        set_aside_triangle(false);
    }
};

template <class T, int DOWN, Step STEP, int... HELD>
struct LeastSquares : Places {
    template <class Home> __device__ __forceinline__ void run(const Home& home) const {
        const Solver<T, DOWN, Home, HELD...> solver{*this, home};
        if constexpr (STEP == ALL) solver.run();
        if constexpr (STEP == LOAD) solver.load_matrix(), solver.load_columns(0);
        if constexpr (STEP == DECIDE) solver.decide();
        if constexpr (STEP == STORE) solver.conclude(solver.store_columns(0));
    }
};
