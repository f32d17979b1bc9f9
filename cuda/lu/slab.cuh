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

// What the leading warp of a block tells the others of a vector of steps. It takes 34 bytes for each row.
template <class T>
struct Handover {
    static constexpr int LENGTH = Vector<T>::LENGTH;
    struct alignas(LENGTH) Rows {
        unsigned char item[LENGTH];
    };
    Vector<T>* multipliers;    // of which there are two sets, used in turn
    Rows* pivots;              // the rows that were chosen, by where they started
    unsigned char* positions;  // after a warp's last step

    __device__ Handover(char* room, int rows, int step) {
        char* const bytes = room + 2 * rows * sizeof(Vector<T>);
        multipliers = reinterpret_cast<Vector<T>*>(room) + step / LENGTH % 2 * rows;
        pivots = reinterpret_cast<Rows*>(bytes) + step / LENGTH;
        positions = reinterpret_cast<unsigned char*>(bytes + rows);
    }
};

// One warp's columns of a panel, in registers. A lane has every WIDTH-th row.
//
// Rows are only renamed. A pivot row is stored where it belongs, and the other lanes read it from there. Its registers
// hold garbage from then on, so no step has to spare them. The multipliers move once, at the end.
template <class T, class Shape>
struct Slab {
    static constexpr int ROWS = Shape::ROWS, LENGTH = Vector<T>::LENGTH, VECTORS = Shape::COLS / LENGTH;
    static constexpr int WIDTH = Team<Shape::LANES>::WIDTH;
    Team<Shape::LANES> team;
    Tile<T> tile;
    int rows, cols;
    char* room;  // for a block's Handovers
    // The arrays lie outside, or the compiler would learn the sizes only after unrolling, and take half as long again.
    Vector<T> (&a)[ROWS][VECTORS];
    unsigned (&position)[ROWS];

    __device__ int row(int r) const { return r * WIDTH + team.lane(); }
    __device__ bool has_row(int r) const { return (r + 1) * WIDTH <= rows || row(r) < rows; }
    __device__ unsigned address(int i, int v) const {
        return shared_address(tile.origin) + (i * tile.pitch + v * LENGTH) * sizeof(T);
    }
    __device__ bool has_vector(int v) const { return v * LENGTH < cols; }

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
        unsigned addresses[VECTORS];
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) addresses[v] = address(k, v);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (!is_pivot(r)) continue;
#pragma unroll
            for (int v = 0; v < VECTORS; ++v)
                if (v >= first && has_vector(v)) store(addresses[v], a[r][v]);
        }
        __syncwarp();
    }

    __device__ __forceinline__ void store_pivot_row(int k, unsigned chosen, int first) const {
        store_row(k, first, [&](int r) { return position[r] == chosen; });
    }

    // The row at `chosen` trades positions with row k, and retires.
    __device__ __forceinline__ void retire(int r, unsigned k, unsigned chosen) {
        position[r] = position[r] == chosen ? RETIRED | k : position[r] == k ? chosen : position[r];
    }

    // From an element of a vector on. The padding is spared where that takes no test.
    __device__ __forceinline__ void subtract(int r, int v, int first, T multiplier, Vector<T> pivot_row) {
#pragma unroll
        for (int t = 0; t < LENGTH; ++t)
            if (t >= first && (!Shape::IS_FITTED || Shape::LANES > WARP || v < VECTORS - 1 || v * LENGTH + t < cols))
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

    // Step k, in one of its own columns. Returns the position that was swapped with k.
    __device__ __forceinline__ unsigned eliminate(unsigned k, int column, bool pivot) {
        const int v = column / LENGTH, own = column % LENGTH;
        const unsigned chosen = pivot ? find_pivot(v, own) : k;
        store_pivot_row(k, chosen, v);
        Vector<T> pivot_row = tile.vector(k, v * LENGTH);
        const Divisor<T> divisor(pivot_row[own], Shape::IS_FITTED && pivot);
        T multipliers[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            retire(r, k, chosen);
            a[r][v][own] = multipliers[r] = divisor.divide(a[r][v][own], pivot);
            subtract(r, v, own + 1, multipliers[r], pivot_row);
        }
        update(k, multipliers, v + 1);
        return chosen;
    }

    // Tells the other warps what the vector of steps from `step` on did to one of this lane's rows.
    __device__ __forceinline__ void hand_over(int step, bool is_last, int r, Vector<T> multipliers) const {
        const Handover<T> handover(room, rows, step);
        const unsigned own = position[r] - (RETIRED | step);
        if (!has_row(r)) return;
        handover.multipliers[row(r)] = multipliers;
        if (own < LENGTH) handover.pivots->item[own] = row(r);
        if (is_last) handover.positions[row(r)] = position[r];
    }

    // Those that the last leader left, after so many steps.
    __device__ __forceinline__ void take_positions(int steps) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (has_row(r)) position[r] = Handover<T>(room, rows, 0).positions[row(r)];
            position[r] |= position[r] < steps ? RETIRED : 0;
        }
    }

    // Takes the vector of steps from `step` on that another warp has handed over, of `steps` in all.
    __device__ __forceinline__ void follow(int step, int steps) {
        const Handover<T> handover(room, rows, step);
        const auto pivots = *handover.pivots;
        Vector<T> given[ROWS] = {};
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (has_row(r)) given[r] = handover.multipliers[row(r)];
#pragma unroll
        for (int t = 0; t < LENGTH; ++t) {
            if (steps % LENGTH && step + t >= steps) break;
            T multipliers[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) multipliers[r] = given[r][t];
            store_row(step + t, 0, [&](int r) { return pivots.item[t] == row(r); });
            update(step + t, multipliers, 0);
        }
    }

    // `first` is the slab's first column in the panel, which had `steps` pivots.
    __device__ __forceinline__ void store_multipliers(int first, int steps) const {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int i = has_row(r) ? position[r] : 0;
#pragma unroll
            for (int v = 0; v < VECTORS; ++v)
                if (has_vector(v) && i >= min(first + (v + 1) * LENGTH, steps)) store(address(i, v), a[r][v]);
        }
    }
};
