// Substitution for one column, which the lanes of one warp hold in registers and pass on by shuffles.
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// Of a triangle, or NONE for no sweep. Cholesky's roots are never so extreme that they need a `Divisor`'s care.
enum class Diagonal { NONE, UNIT, ROOTS, ANY };

// A lane has every WIDTH-th row. Rows past the last repeat it, and their results are garbage.
template <class T, int LANES, int ROWS, bool IS_FITTED>
struct Column {
    static constexpr int WIDTH = Team<LANES>::WIDTH, LENGTH = Vector<T>::LENGTH;
    static constexpr int UNROLLED = IS_FITTED ? 8 / LENGTH : 1;
    Team<LANES> team;
    int n;
    T (&x)[ROWS];

    __device__ int row(int r) const {
        const int i = r * WIDTH + team.lane();
        return (r + 1) * WIDTH <= n ? i : min(i, n - 1);
    }

    __device__ __forceinline__ void load(Tile<T> tile) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) x[r] = tile(row(r), 0);
        __syncwarp();
    }

    __device__ __forceinline__ void store(Tile<T> tile) const {
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (r * WIDTH + team.lane() < n) tile(row(r), 0) = x[r];
    }

    __device__ __forceinline__ void conjugate_if(bool asked) {
#pragma unroll
        for (T& element : x) element = either(asked, conjugate(element), element);
    }

    // With a triangle of `a`, or of its transpose.
    template <bool FORWARD> __device__ __forceinline__ void sweep(Tile<T> a, bool transposed, Diagonal diagonal) {
#pragma unroll
        for (int done = 0; done < ROWS; ++done) {
            const int slot = FORWARD ? done : ROWS - 1 - done, count = min(n - slot * WIDTH, WIDTH);
            if (count <= 0) continue;
            const T pivot = diagonal == Diagonal::UNIT ? T(1) : a(row(slot), row(slot));
            const Divisor<T> divisor(pivot);
            const Real<T> reciprocal = rough_reciprocal(real_part(pivot));
            const auto divide = [&](T value) {
                if (diagonal == Diagonal::UNIT) return value;
                return diagonal == Diagonal::ROOTS ? value * reciprocal : divisor.divide(value);
            };
            const int vectors = (count + LENGTH - 1) / LENGTH;
#pragma unroll(UNROLLED)
            for (int v = 0; v < vectors; ++v) {
                const int holder = LENGTH * (FORWARD ? v : vectors - 1 - v), first = slot * WIDTH + holder;
                const auto is_open = [&](int r) { return FORWARD ? r >= slot : r <= slot; };
                const auto exists = [&](int t) { return count % LENGTH == 0 || holder + t < count; };
                const bool is_done = FORWARD ? team.lane() <= holder : team.lane() >= holder + LENGTH - 1;
                Vector<T> factors[ROWS] = {};
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    if (r == slot && WIDTH > 8 && is_done) continue;  // shared memory then skips whole eights of lanes
                    if (is_open(r) && !transposed) factors[r] = a.vector(row(r), first);
#pragma unroll
                    for (int t = 0; t < LENGTH; ++t)
                        if (is_open(r) && transposed && exists(t)) factors[r][t] = a(first + t, row(r));
                }
#pragma unroll
                for (int step = 0; step < LENGTH; ++step) {
                    const int t = FORWARD ? step : LENGTH - 1 - step;
                    if (!exists(t)) continue;
                    const T known = team.from_lane(divide(x[slot]), holder + t);
                    const bool waits = FORWARD ? team.lane() > holder + t : team.lane() < holder + t;
#pragma unroll
                    for (int r = 0; r < ROWS; ++r)
                        if (r == slot ? waits : is_open(r)) x[r] = minus_product(x[r], factors[r][t], known);
                }
            }
            x[slot] = divide(x[slot]);
        }
    }
};
