// LU of a square matrix of at most 8 rows, in one thread's registers.
#include "common/divisor.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/per_thread.cuh"
#include "lu/call.cuh"
#include "lu/careful.cuh"
#include "lu/determinant.cuh"
#include "lu/pivots.cuh"
#include "lu/suspects.cuh"
#include "triangular/registers.cuh"

// Eight row numbers in one register, which unlike an array can be indexed at run time.
struct Rows {
    unsigned nibbles = 0x76543210;

    __device__ int operator[](int i) const { return nibbles >> 4 * i & 15; }
    __device__ void exchange(int i, int j) {
        const unsigned difference = (*this)[i] ^ (*this)[j];
        nibbles ^= difference << 4 * i | difference << 4 * j;
    }
};

// Calls record(step, row) with each swap. Every index into `a` is a constant, so rows are swapped by selects.
template <class T, int N, class F> __device__ __forceinline__ void factor(T (&a)[N][N], bool pivot, F record) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
        int chosen = k;
        if (pivot) {
            Real<T> largest = pivot_size(a[k][k]);
#pragma unroll
            for (int i = k + 1; i < N; ++i) {
                const Real<T> size = pivot_size(a[i][k]);
                if (size > largest) largest = size, chosen = i;
            }
        }
        record(k, chosen);
#pragma unroll
        for (int j = 0; j < N; ++j) {
            const T displaced = a[k][j];
#pragma unroll
            for (int i = k + 1; i < N; ++i) {
                a[k][j] = either(chosen == i, a[i][j], a[k][j]);
                a[i][j] = either(chosen == i, displaced, a[i][j]);
            }
        }
        const Divisor<T> divisor(a[k][k]);
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] = divisor.divide(a[i][k]);
#pragma unroll
            for (int j = k + 1; j < N; ++j) a[i][j] = minus_product(a[i][j], a[i][k], a[k][j]);
        }
    }
}

// The sum of U clears nearly every matrix that is evenly scaled, at a fraction of the cost.
template <class T, int N> __device__ __forceinline__ bool has_suspect(const T (&a)[N][N]) {
    Real<T> least = pivot_size(a[0][0]), largest = least, total = 0;
#pragma unroll
    for (int k = 1; k < N; ++k) {
        least = fmin(least, pivot_size(a[k][k])), largest = fmax(largest, pivot_size(a[k][k]));
#pragma unroll
        for (int j = 0; j < k; ++j) total += pivot_size(a[j][k]);
    }
    const Real<T> least_safe = least_safe_pivot(largest);
    if (!is_nan(total) && !may_be_suspect(least, total, least_safe, N)) return false;
    Signs<Real<T>> signs;
#pragma unroll
    for (int k = 0; k < N; ++k) {
        Terms<Real<T>> terms;
#pragma unroll
        for (int j = 0; j < k; ++j) terms.add(pivot_size(a[k][j]), pivot_size(a[j][k]), pivot_size(a[j][j]), N);
        signs = signs | terms.signs(pivot_size(a[k][k]), least_safe, N);
        if (signs.may_have_suspect()) return true;  // at once, or the overlapping sums would spill
    }
    return false;
}

// The whole warp takes each of its suspect members in turn, while all factors wait in the matrix's place.
// Returns the exponent to add to the determinant's. Only a scaled determinant has other swaps, so `odd` follows.
template <bool SOLVES, class T, int N, int AXES>
__device__ __forceinline__ int settle(
    const Warp<T, N, AXES>& warp, Wanted wanted, T (&a)[N][N], unsigned waiting, bool& odd
) {
    const Member<AXES>& member = warp.member;
    const int warp_at = threadIdx.x / WARP * warp.tiling.warp_bytes, pitch = warp.tiling.of[MATRIX].pitch * sizeof(T);
    const int room_at = warp.tiling.scratch_at, swaps_at = room_at + N * ROOM_ROW_BYTES<T>;
    T* const parked = &at<T>(warp.shared, warp.lane * pitch);
    int* const swaps = &at<int>(warp.shared, swaps_at);
    int exponent = 0;
#pragma unroll
    for (int e = 0; e < N * N; ++e) parked[e] = a[e / N][e % N];
    for (; waiting; waiting &= waiting - 1) {
        const int lane = __ffs(waiting) - 1;
        if (warp.lane == lane) swaps[0] = NO_SWAPS;
        const Strided<T> original{
            Team<WARP>{}.from_lane(member.start(MATRIX), lane), member.geometry.rows[MATRIX],
            member.geometry.cols[MATRIX]
        };
        const SharedMember<T> suspect{original, N, N, warp_at + lane * pitch, warp_at + room_at, warp_at + swaps_at};
        const int found = settle_in_shared<WARP, SOLVES>(suspect, wanted, 0);
        if (warp.lane == lane && swaps[0] != NO_SWAPS) {
            exponent = found, odd = false;
#pragma unroll
            for (int step = 0; step < N; ++step) odd ^= swaps[step] != step;
        }
        __syncwarp();
    }
#pragma unroll
    for (int e = 0; e < N * N; ++e) a[e / N][e % N] = parked[e];
    __syncwarp();
    return exponent;
}

// The swaps come before the sweeps, or after them for a transpose.
template <class T, int N, int AXES>
__device__ __forceinline__ void solve(const Warp<T, N, AXES>& warp, T (&a)[N][N], Rows order, bool failed) {
    const bool transpose = warp.member.call.transpose;
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j < i; ++j) {
            const T below = a[i][j];
            a[i][j] = either(transpose, a[j][i], below);
            a[j][i] = either(transpose, below, a[j][i]);
        }
    const Triangles<T, N> factors(a);
    const auto substitute = [&](T(&x)[N]) {
        factors.template sweep<true>(transpose, x);
        factors.template sweep<false>(!transpose, x);
    };
    warp.solve_columns(failed, substitute, transpose ? Rows() : order, transpose ? order : Rows());
}

template <bool FACTORS, bool SOLVES>
struct LuPerThread : Lu {
    template <class T, int N, int AXES> __device__ __forceinline__ bool run(const Warp<T, N, AXES>& warp) const {
        const bool refused = !FACTORS && pivots_are_refused(warp.member, *this);
        T a[N][N];
        warp.read_matrix(a);
        Rows order;
        bool odd = false, bad = false;
        int exponent = 0;
        const auto record = [&](int step, int row) {
            order.exchange(step, row);
            odd ^= row != step;
            if (!SOLVES && lu != ABSENT) warp.template own<int>(pivots, step, 0) = row + 1;
        };
        if constexpr (!FACTORS) {
#pragma unroll
            for (int step = 0; step < N; ++step) {
                const int given = warp.template own<int>(pivots, step, 0);
                bad |= !valid_pivot(step, given);
                record(step, bad ? step : given - 1);
            }
        } else {
            factor(a, pivot, record);
            const unsigned suspects = pivot ? __ballot_sync(ALL_LANES, warp.live() && has_suspect(a)) : 0;
            if (suspects) exponent = settle<SOLVES>(warp, wanted(), a, suspects, odd);
        }
        const int failure = bad ? BAD_PIVOTS : zero_fails() ? first_zero_on_diagonal(a) : 0;
        warp.report(failure);
        if (refused) return false;

        if constexpr (SOLVES) {
            solve(warp, a, order, failure != 0);
        } else if (det != ABSENT) {
            Scaled<T> product = split(odd ? -a[0][0] : a[0][0], exponent);
#pragma unroll
            for (int k = 1; k < N; ++k) product = product * split(a[k][k]);
            if (warp.live()) write_determinant(warp.member, *this, product, bad);
        } else {
            warp.write_matrix(lu, a);
        }
        return true;
    }
};
