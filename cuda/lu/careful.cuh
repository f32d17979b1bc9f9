// The one careful path, for the members whose factors a fast kernel or a library may have got wrong.
#pragma once
#include "common/divisor.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "lu/call.cuh"
#include "lu/determinant.cuh"
#include "lu/exact.cuh"
#include "lu/suspects.cuh"
#include "lu/unblocked.cuh"

template <class T> constexpr int ROOM_ROW_BYTES = sizeof(T) + 2 * sizeof(Real<T>);
constexpr int NO_SWAPS = -1;             // in place of the first, to learn whether a member is factored again
constexpr int NO_EXPONENT = -(1 << 20);  // of zero

template <class T> __device__ int exponent_of(T x) { return is_zero(x) ? NO_EXPONENT : split(larger_part(x)).exponent; }

// The sizes of a matrix's elements that are not zero.
template <class R>
struct Span {
    R least, largest;  // which is NaN if any element is
};

template <int LANES, class T> __device__ Span<Real<T>> span_of(Team<LANES> team, Strided<T> a, int n) {
    using S = Span<Real<T>>;
    const auto join = [](S s, S t) { return S{fmin(s.least, t.least), larger_or_nan(s.largest, t.largest)}; };
    S span{not_a_number<Real<T>>(), 0};
    each_index(team, a, n, n, [&](int i, int j) {
        const T element = a(i, j);
        const Real<T> size = is_nan(element) ? not_a_number<Real<T>>() : larger_part(element);
        if (size != 0) span = join(span, {size, size});
    });
    return team.reduce(span, join);
}

// Copies with the rows, and then the columns, scaled by powers of two to a largest element near 1. Each element is
// scaled once, so it underflows only if it is tiny in both. Returns the exponent that the determinant has lost.
template <int LANES, class T, class I>
__device__ int equilibrate(Team<LANES> team, Strided<T> a, int n, Strided<T, I> copy, int* row_exponents) {
    int lost = 0;
    const auto largest = [=](auto exponent) {
        int top = NO_EXPONENT;
#pragma unroll 1
        for (int index = 0; index < n; ++index) top = max(top, exponent(index));
        return top;
    };
    each_index(team, 0, n, [&](int i) {
        row_exponents[i] = largest([&](int j) { return exponent_of(a(i, j)); });
        lost += row_exponents[i];
    });
    each_index(team, 0, n, [&](int j) {
        const int top = largest([&](int i) { return exponent_of(a(i, j)) - row_exponents[i]; });
        lost += top;
#pragma unroll 1
        for (int i = 0; i < n; ++i) copy(i, j) = times_power_of_two(a(i, j), -top - row_exponents[i]);
    });
    return team.reduce(lost, [](int left, int right) { return left + right; });
}

// Prepares the factors for a zero in place of pivot k, which would change their product by u_kk. Changing (k, j) of U
// by -u_kk / x_j makes U singular too, where x is its null vector. If that is much less, it is done and eliminated.
template <int LANES, class T, class I>
__device__ void absorb_pivot(Team<LANES> team, Strided<T, I> a, int m, int n, int k, T* room) {
    constexpr int WORTHWHILE = 8;
    find_null_vector(team, a, k, false, room, reinterpret_cast<Real<T>*>(room + k + 1));
    const int largest = index_of_largest(team, 0, k + 1, [&](int i) { return pivot_size(room[i]); });
    if (!(pivot_size(room[largest]) > WORTHWHILE)) return;
    const T change = -Divisor<T>(room[largest]).divide(a(k, k));
    team.sync();
    T* const spike = room;  // row k of U, left of the diagonal
    each_index(team, largest, k, [&](int j) { spike[j] = either(j == largest, change, T(0)); });
#pragma unroll 1
    for (int c = largest; c < k; ++c) {
        const T multiplier = Divisor<T>(a(c, c)).divide(spike[c]);
        each_index(team, c + 1, n, [&](int j) {
            T& element = j < k ? spike[j] : a(k, j);
            element = minus_product(element, multiplier, a(c, j));
        });
        each_index(team, k, m, [&](int i) { a(i, c) = minus_product(a(i, c), -multiplier, i == k ? T(1) : a(i, k)); });
    }
}

// A member that has been factored, and the room to put it right.
template <class T, class I>
struct Factorisation {
    Strided<T> original;
    Strided<T, I> factors;
    Strided<Residue, I> residues;  // may take the factors' place, which are then made again
    T* room;                       // ROOM_ROW_BYTES for each pivot
    int* swaps;
    int base;     // from which the swaps count
    int scaling;  // the factors are those of the original times 2^scaling
    Wanted wanted;

    template <int LANES> __device__ void refactor(Team<LANES> team, int m, int n, bool pivot, bool copied) const {
        if (!copied)
            each_index(team, original, m, n, [&](int i, int j) {
                factors(i, j) = scaling ? times_power_of_two(original(i, j), scaling) : original(i, j);
            });
        factor_unblocked(team, factors, m, n, pivot, swaps, base);
    }

    template <int LANES> __device__ void zero_pivot(Team<LANES> team, int m, int n, int k) const {
        if (wanted.factors && !is_zero(factors(k, k))) absorb_pivot(team, factors, m, n, k, room);
        team.sync();
        if (team.rank() == 0) factors(k, k) = T(0);
        team.sync();
    }

    // For a square member with a suspect pivot. It leaves a zero pivot if the member is exactly singular, and factors
    // of a scaled copy if the determinant needs that. Returns the exponent to add to the determinant's.
    template <int LANES> __device__ int settle(Team<LANES> team, int n) const {
        const bool has_zero =
            team.first(steps_before_infinity(team, factors, n), [&](int k) { return is_zero(factors(k, k)); });
        if (has_zero ? !wanted.determinant : !in_doubt(team, factors, n, room)) return 0;
        const Span<Real<T>> span = span_of(team, original, n);
        const bool rescales = wanted.determinant && span.least < span.largest * Margins<Real<T>>::UNDERFLOW;
        if (!isfinite(span.largest) || (has_zero && !rescales)) return 0;

        const int dependent = first_dependent_column(team, original, n, exponent_of(span.largest), residues);
        const bool scaled = rescales && dependent == n;
        const int exponent = scaled ? equilibrate(team, original, n, factors, swaps) : 0;
        if (scaled || residues.origin == factors.origin) refactor(team, n, n, true, scaled);
        if (dependent < n) zero_pivot(team, n, n, dependent);
        else mark_overflow(team, factors, n, wanted.determinant);
        return exponent;
    }
};

// A member of a fused kernel, whose row-major factors lie in shared memory with its room and swaps.
template <class T>
struct SharedMember {
    Strided<T> original;
    int n, pitch;
    int factors_at, room_at, swaps_at, mailbox_at;  // in bytes of the block's shared memory

    __device__ static char* shared(int offset) {
        extern __shared__ __align__(16) char block_shared[];
        return block_shared + offset;
    }

    __device__ Factorisation<T, int> factorisation(Wanted wanted, int scaling) const {
        constexpr int SIZE = sizeof(T), RESIDUE_SIZE = sizeof(Residue);
        char* const factors = shared(factors_at);
        return {
            original, {factors, pitch * SIZE, SIZE}, {factors, n * RESIDUE_SIZE, RESIDUE_SIZE},
            &at<T>(shared(room_at)), &at<int>(shared(swaps_at)), 0, scaling, wanted
        };
    }
};

// A kernel that only SOLVES wants nothing more, and compiles sooner for saying so.
template <int LANES, bool SOLVES = false, class T>
__device__ __noinline__ int settle_in_shared(SharedMember<T> member, Wanted wanted, int scaling) {
    const Team<LANES> team{member.shared(member.mailbox_at)};
    team.sync();
    const int exponent = member.factorisation(SOLVES ? Wanted{} : wanted, scaling).settle(team, member.n);
    team.sync();
    return exponent;
}
