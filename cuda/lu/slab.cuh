// The columns that a warp holds in registers during an elimination, and its search for a pivot.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// The bit that marks the position of a row which can no longer be a pivot.
constexpr unsigned RETIRED = 0x80000000;

#if __CUDA_ARCH__ >= 800
// Among the lanes that take part. Two teams in a warp take turns, which is quicker than four rounds of shuffles.
template <int LANES> __device__ unsigned least_in_lanes(Team<LANES>, unsigned word, bool takes_part) {
    const bool is_second = LANES < WARP && threadIdx.x % WARP >= LANES;
    const auto least = [=](bool second) {
        return __reduce_min_sync(ALL_LANES, takes_part && is_second == second ? word : ~0u);
    };
    return LANES < WARP ? either(is_second, least(true), least(false)) : least(false);
}
#endif

// A row's claim to be the pivot: the least wins. Sizes' bits order as they do, with NaN on top, so these are inverted.
template <class R>
struct Claim {
    static constexpr int HIGH = sizeof(R) / 4;
    unsigned words[1 + HIGH];  // the position, and above it the size

    Claim() = default;
    __device__ Claim(R size, unsigned position) {
        words[0] = position;
        memcpy(words + 1, &size, sizeof(R));
        if constexpr (HIGH == 2) words[1] = ~words[1];
        asm("lop3.b32 %0, %0, %1, %2, 0x8d;" : "+r"(words[HIGH]) : "r"(position), "n"(RETIRED));  // c ? b : ~a
    }

    __device__ static Claim lesser(Claim a, Claim b) {
        const auto pair = [](const unsigned* two) {
            unsigned long long both;
            asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(two[0]), "r"(two[1]));
            return both;
        };
        bool first = pair(a.words) < pair(b.words);
        if constexpr (HIGH == 2) first = a.words[2] < b.words[2] | a.words[2] == b.words[2] & first;
#pragma unroll
        for (int w = 0; w <= HIGH; ++w) a.words[w] = first ? a.words[w] : b.words[w];
        return a;
    }

    // The winner's position.
    template <int LANES> __device__ unsigned elect(Team<LANES> team) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (LANES >= WARP / 2) {
            bool leads = true;
            unsigned least;
#pragma unroll
            for (int w = HIGH; w >= 0; --w) {
                least = least_in_lanes(team, words[w], leads);
                leads = leads && words[w] == least;
            }
            return least;
        }
#endif
        return team.reduce_lanes(*this, lesser).words[0];
    }
};

template <class R> __device__ R signed_size(R x) { return x; }
template <class R> __device__ R signed_size(Complex<R> z) { return pivot_size(z); }

// One warp's columns of a panel, in registers. A lane has every WIDTH-th row.
//
// Rows are only renamed. A pivot row is stored where it belongs, and the other lanes read it from there. Its registers
// hold garbage from then on, so no step has to spare them. The multipliers move once, at the end.
template <class T, class Shape, int ROWS, int COLS>
struct Slab {
    static constexpr int LENGTH = Vector<T>::LENGTH, VECTORS = COLS / LENGTH, WIDTH = Team<Shape::LANES>::WIDTH;
    Team<Shape::LANES> team;
    Tile<T> tile;
    int rows, cols;
    // The arrays lie outside, or the compiler would learn the sizes only after unrolling, and take half as long again.
    Vector<T> (&a)[ROWS][VECTORS];
    unsigned (&position)[ROWS];

    __device__ int steps() const { return min(rows, cols); }
    __device__ int row(int r) const { return r * WIDTH + team.lane(); }
    __device__ bool has_row(int r) const { return (r + 1) * WIDTH <= rows || row(r) < rows; }
    __device__ unsigned address(int i) const { return shared_address(tile.origin) + i * tile.pitch * sizeof(T); }
    __device__ bool has_vector(int v) const { return v * LENGTH < cols; }

    // Stores a held row's vectors from `first` to `stop`. Padding that is never stored takes no registers.
    template <int V = 0> __device__ __forceinline__ void store_vectors(unsigned to, int r, int first, int stop) const {
        const bool is_half = Shape::IS_FITTED && V == VECTORS - 1 && cols <= V * LENGTH + LENGTH / 2;
        if (V >= first && V < stop && has_vector(V)) store<V>(to, a[r][V], is_half);
        if constexpr (V + 1 < VECTORS) store_vectors<V + 1>(to, r, first, stop);
    }

    __device__ __forceinline__ void load() {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            position[r] = has_row(r) ? row(r) : ~0u;
#pragma unroll
            for (int v = 0; v < VECTORS; ++v)
                if (has_vector(v)) a[r][v] = tile.vector(has_row(r) ? row(r) : rows - 1, v * LENGTH);
        }
        __syncwarp();
    }

    // The position of the column's largest candidate.
    __device__ __forceinline__ unsigned find_pivot(int v, int t) {
        using C = Claim<Real<T>>;
        C best;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const C claim(signed_size(a[r][v][t]), position[r]);
            best = r ? C::lesser(best, claim) : claim;
        }
        return best.elect(team);
    }

    // Stores as row k, from a vector on, the row for which is_pivot(r) holds.
    template <class Test> __device__ __forceinline__ void store_row(int k, int first, Test is_pivot) const {
        const unsigned to = address(k);
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (is_pivot(r)) store_vectors(to, r, first, VECTORS);
        __syncwarp();
    }

    // The row at `chosen` trades positions with row k, retires, and is stored. No row past `deepest` can have got to k.
    __device__ __forceinline__ void swap(unsigned k, unsigned chosen, int first, int deepest) {
        store_row(k, first, [&](int r) {
            if (position[r] == chosen) return position[r] = RETIRED | k, true;
            if (r * WIDTH <= deepest && position[r] == k) position[r] = chosen;
            return false;
        });
    }

    // From an element of a vector on. The padding is spared where that takes no test.
    __device__ __forceinline__ void subtract(int r, int v, int first, T multiplier, Vector<T> pivot_row) {
#pragma unroll
        for (int t = 0; t < LENGTH; ++t)
            if (t >= first && (!Shape::IS_FITTED || v < VECTORS - 1 || v * LENGTH + t < cols))
                a[r][v][t] = minus_product(a[r][v][t], multiplier, pivot_row[t]);
    }

    // Subtracts multiples of row k, from the vectors between `first` and `stop`.
    __device__ __forceinline__ void update(int k, const T (&multipliers)[ROWS], int first, int stop = VECTORS) {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            if (v < first || v >= stop || !has_vector(v)) continue;
            const Vector<T> pivot_row = tile.vector(k, v * LENGTH);
#pragma unroll
            for (int r = 0; r < ROWS; ++r) subtract(r, v, 0, multipliers[r], pivot_row);
        }
    }

    // LU's step k. Returns the position that was swapped with k.
    __device__ __forceinline__ unsigned eliminate(int k, bool pivot) {
        const int v = k / LENGTH, own = k % LENGTH;
        // If the compiler knew the pivot's row, it would put off the other rows' updates, and spill what they need.
        const unsigned chosen = pivot ? find_pivot(v, own) : team.from_lane(k + team.lane(), 0);
        swap(k, chosen, v, k);
        Vector<T> pivot_row = tile.vector(k, v * LENGTH);
        const Divisor<T> divisor(pivot_row[own], Shape::IS_FITTED && pivot);
        T multipliers[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            a[r][v][own] = multipliers[r] = divisor.divide(a[r][v][own], pivot);
            subtract(r, v, own + 1, multipliers[r], pivot_row);
        }
        update(k, multipliers, v + 1);
        return chosen;
    }

    __device__ __forceinline__ void store_multipliers() const {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int i = has_row(r) ? position[r] : 0;
            store_vectors(address(i), r, 0, i < steps() ? i / LENGTH : VECTORS);
        }
    }
};
