// A square matrix of at most 8 rows per thread, in registers.
//
// A warp copies its 32 members through shared memory, so that global access is coalesced. There a member takes an odd
// number of elements, which spares the lanes bank conflicts. Warps never wait for each other.
#include "async.cuh"
#include "careful.cuh"
#include "refusal.cuh"

// How one array lies in a warp's part of shared memory, from `gpu_tiling.Stage`. Steps count elements.
struct Stage {
    alignas(8) int at, rows, cols, row_step, col_step, pitch;
    alignas(8) unsigned padding;  // 2^32 / size where a member is followed by a spare element, else 0
    alignas(8) bool dense;        // whether the warp's members are one run of global memory, in this order
};

struct Staging {
    alignas(8) int warp_bytes;
    alignas(8) int room_at, swaps_at;  // for the careful path
    Stage of[RESULT + 1];
};

template <int AXES>
struct Warp {
    const Member<AXES>& member;
    const Staging& staging;
    char* shared;
    int lane, members;

    template <class E> __device__ E& own(Slot slot, int i, int j) const {
        const Stage& stage = staging.of[slot];
        return (&at<E>(shared, stage.at))[lane * stage.pitch + i * stage.row_step + j * stage.col_step];
    }

    // Calls copy(shared, global) for each element of the warp's members.
    template <class E, class Copy> __device__ void each_element(Slot slot, Copy copy) const {
        const Stage& stage = staging.of[slot];
        if (stage.dense) {
            const int size = stage.rows * stage.cols;
            E* const tile = &at<E>(shared, stage.at);
            char* const run = member.arrays[slot] + ((member.index - lane) * size + lane) * sizeof(E);
#pragma unroll 8  // with more, the loads of a store take all registers
            for (int turn = 0; turn < size; ++turn) {
                const int e = turn * WARP + lane;
                if (e < members * size) copy(tile + e + __umulhi(e, stage.padding), run + turn * (WARP * sizeof(E)));
            }
        } else if (lane < members) {
            char* const start = member.start(slot);
#pragma unroll 1
            for (int j = 0; j < stage.cols; ++j) {
                char* element = start + j * member.geometry.cols[slot];
#pragma unroll 1
                for (int i = 0; i < stage.rows; ++i, element += member.geometry.rows[slot])
                    copy(&own<E>(slot, i, j), element);
            }
        }
    }

    template <class E> __device__ void load(Slot slot) const {
        each_element<E>(slot, [](E* near, char* far) { fetch(near, far); });
    }

    template <class E> __device__ void store(Slot slot) const {
        each_element<E>(slot, [](E* near, char* far) { at<E>(far) = *near; });
    }
};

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

template <class T, int N> __device__ __forceinline__ bool has_suspect(const T (&a)[N][N]) {
    bool found = false;
#pragma unroll
    for (int k = 0; k < N; ++k) {
        Terms<Real<T>> terms;
#pragma unroll
        for (int j = 0; j < k; ++j) terms.add(pivot_size(a[k][j]), pivot_size(a[j][k]), pivot_size(a[j][j]));
        found |= terms.suspect(pivot_size(a[k][k]), N);
    }
    return found;
}

// The whole warp takes each of its suspect members in turn, while all factors wait in shared memory.
// Returns the exponent to add to the determinant's. Only a scaled determinant has other swaps, so `odd` follows.
template <class T, int N, int AXES>
__device__ __forceinline__ int settle(const Warp<AXES>& warp, T (&a)[N][N], unsigned waiting, bool& odd) {
    const Member<AXES>& member = warp.member;
    const int warp_at = threadIdx.x / WARP * warp.staging.warp_bytes, pitch = warp.staging.of[MATRIX].pitch * sizeof(T);
    T* const parked = &at<T>(warp.shared, warp.lane * pitch);
    int* const swaps = &at<int>(warp.shared, warp.staging.swaps_at);
    int exponent = 0;
#pragma unroll
    for (int e = 0; e < N * N; ++e) parked[e] = a[e / N][e % N];
    for (; waiting; waiting &= waiting - 1) {
        const int lane = __ffs(waiting) - 1;
        if (warp.lane == lane) swaps[0] = -1;
        const int found = settle_in_shared<T, WARP>(
            Team<WARP>{}.from_lane(member.start(MATRIX), lane), member.geometry.rows[MATRIX],
            member.geometry.cols[MATRIX], N, member.call.product, 0, warp_at + lane * pitch, N,
            warp_at + warp.staging.room_at, warp_at + warp.staging.swaps_at, 0
        );
        if (warp.lane == lane && swaps[0] >= 0) {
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

template <bool FORWARD, class T, int N>
__device__ __forceinline__ void sweep(const T (&a)[N][N], bool divides, const Divisor<T> (&divisors)[N], T (&x)[N]) {
#pragma unroll
    for (int done = 0; done < N; ++done) {
        const int k = FORWARD ? done : N - 1 - done;
        if (divides) x[k] = divisors[k].divide(x[k]);
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (FORWARD ? i > k : i < k) x[i] = minus_product(x[i], a[i][k], x[k]);
    }
}

// The swaps come before the sweeps, or after them for a transpose. conj(A) x = b is A conj(x) = conj(b).
template <class T, int N, int AXES>
__device__ __forceinline__ void solve(const Warp<AXES>& warp, T (&a)[N][N], Rows order, bool failed) {
    const Options& call = warp.member.call;
    const auto op = [&](T value) { return call.conjugate ? conjugate(value) : value; };
    const Rows before = call.transpose ? Rows() : order, after = call.transpose ? order : Rows();
    Divisor<T> divisors[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
        divisors[i] = Divisor<T>(a[i][i]);
#pragma unroll
        for (int j = 0; j < i; ++j) {
            const T below = a[i][j];
            a[i][j] = either(call.transpose, a[j][i], below);
            a[j][i] = either(call.transpose, below, a[j][i]);
        }
    }
#pragma unroll 1
    for (int column = 0; column < warp.staging.of[RESULT].cols; ++column) {
        T x[N];
#pragma unroll
        for (int i = 0; i < N; ++i) {
            if (call.product == Product::INVERSE) x[i] = T(before[i] == column);
            else x[i] = op(warp.template own<T>(SIDES, before[i], column));
        }
        if (call.forward) sweep<true>(a, call.forward_divides, divisors, x);
        if (call.backward) sweep<false>(a, call.backward_divides, divisors, x);
#pragma unroll
        for (int i = 0; i < N; ++i)
            warp.template own<T>(RESULT, after[i], column) = failed ? not_a_number<T>() : op(x[i]);
    }
}

template <class T, int N, int AXES, class KnownOptions, class KnownStaging>
__global__ void __launch_bounds__(MAX_THREADS, 1) per_thread(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Options given_options,
    GRID_CONSTANT Staging given_staging, CALL_ARRAYS
) {
    extern __shared__ __align__(16) char block_shared[];
    const Options& call = KnownOptions::in(given_options);
    const Staging& staging = KnownStaging::in(given_staging);
    const Member<AXES> member = MEMBER_OF(geometry, call, thread_in_grid());
    const int lane = threadIdx.x % WARP;
    if (member.index - lane >= geometry.members.count) return;
    const int members = min(geometry.members.count - (member.index - lane), Index(WARP));
    const Warp<AXES> warp{member, staging, block_shared + threadIdx.x / WARP * staging.warp_bytes, lane, members};
    const bool live = lane < members;  // spare lanes work on garbage, and write nothing
    const bool refused = pivots_are_refused(member);

    warp.template load<T>(MATRIX);
    if (call.source == Source::FACTORS) warp.template load<int>(PIVOTS);
    if (call.product == Product::SOLUTION) warp.template load<T>(SIDES);
    await_fetches();
    __syncwarp();
    T a[N][N];
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j < N; ++j) a[i][j] = warp.template own<T>(MATRIX, i, j);
    __syncwarp();  // the result may take the matrix's place

    Rows order;
    bool odd = false, bad = false;
    int exponent = 0;
    const auto record = [&](int step, int row) {
        order.exchange(step, row);
        odd ^= row != step;
        if (call.product == Product::FACTORS) warp.template own<int>(PIVOTS, step, 0) = row + 1;
    };
    if (call.source == Source::MATRIX) {
        factor(a, call.pivot, record);
        const unsigned suspects = call.pivot ? __ballot_sync(ALL_LANES, live && has_suspect(a)) : 0;
        if (suspects) exponent = settle(warp, a, suspects, odd);
    } else if (call.source == Source::FACTORS) {
#pragma unroll
        for (int step = 0; step < N; ++step) {
            const int given = warp.template own<int>(PIVOTS, step, 0);
            bad |= !call.valid_pivot(step, given);
            record(step, bad ? step : given - 1);
        }
    }
    int info = 0;
#pragma unroll
    for (int k = N - 1; k >= 0; --k)
        if (call.zero_fails && is_zero(a[k][k])) info = k + 1;
    if (bad) info = BAD_PIVOTS;
    if (live) member.report(info, 0, 1);
    if (refused) return;

    if (call.product == Product::DET || call.product == Product::SLOGDET) {
        Scaled<T> det = split(odd ? -a[0][0] : a[0][0], exponent);
#pragma unroll
        for (int k = 1; k < N; ++k) det = det * split(a[k][k]);
        if (live) write_determinant(member, det, bad);
        return;
    }
    if (call.product == Product::FACTORS) {
#pragma unroll
        for (int i = 0; i < N; ++i)
#pragma unroll
            for (int j = 0; j < N; ++j) warp.template own<T>(RESULT, i, j) = a[i][j];
    } else {
        solve(warp, a, order, info != 0);
    }
    __syncwarp();
    warp.template store<T>(RESULT);
    if (call.product == Product::FACTORS) warp.template store<int>(PIVOTS);
}
