// Cholesky, and the inverse from it, in a team's registers.
//
// The threads form a grid, which is laid over the lower triangle again and again. At each step the holders of a column
// publish it. Divided by the pivot's root it is c, and all subtract c c^H. For an inverse, c goes on above the diagonal
// with the step's row of -inv(L). The same product then also makes the rest of inv(L), and sums -inv(L)^H inv(L).
#pragma once
#include "common/divisor.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

constexpr int grid_width(int threads) { return threads < 4 ? 1 : 2 * grid_width(threads / 4); }

// A thread holds Shape::COLS columns. Whatever lies above the diagonal or past the last row flows nowhere else.
template <class T, class Shape, bool FACTORS, bool INVERTS>
struct Staircase {
    using R = Real<T>;
    static constexpr int ACROSS = grid_width(Shape::LANES), DOWN = Shape::LANES / ACROSS, RATIO = DOWN / ACROSS;
    static constexpr int COLS = Shape::COLS, ROWS = (COLS + RATIO - 1) / RATIO, LENGTH = Vector<T>::LENGTH;
    static constexpr int PITCH = ((ROWS + LENGTH - 1) / LENGTH | 1) * LENGTH;  // as in gpu_holding.py
    Team<Shape::LANES> team;
    Tile<T> a;
    int n;
    T (&held)[ROWS][COLS];

    // In each four lanes, two and two share a row or a column, so shared memory serves them at twice the rate.
    __device__ int down() const { return unsigned(team.rank()) / (2 * ACROSS) * 2 + team.rank() / 2 % 2; }
    __device__ int across() const { return unsigned(team.rank()) % (2 * ACROSS) / 4 * 2 + team.rank() % 2; }

    // Calls visit(element, i, j) for the thread's part of the lower triangle.
    template <class Visit> __device__ __forceinline__ void each_element(Visit visit) const {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int i = r * DOWN + down();
            if ((r + 1) * DOWN > n && i >= n) continue;
#pragma unroll
            for (int c = 0; c < COLS; ++c) {
                const int j = c * ACROSS + across();
                if (c / RATIO < r || (c / RATIO == r && j <= i)) visit(held[r][c], i, j);
            }
        }
    }

    // The published column lies at the tile's start, with a line for each row of the grid.
    __device__ Tile<T> line(int i) const { return Tile<T>{a.origin, PITCH}.from(i, 0); }

    // Step own * ACROSS + turn: the threads in the grid's column `turn` have it as their column `own`.
    __device__ __forceinline__ void publish(int own, int turn) const {
        const int top = own / RATIO, holder = own % RATIO * ACROSS + turn;
        if (across() == turn) {
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                if (r < top) continue;
                if (!INVERTS || r > top || down() >= holder) line(down())(0, r) = held[r][own];
                if (INVERTS) held[r][own] = T(0);
            }
        }
        if (INVERTS && down() == holder) {
#pragma unroll
            for (int c = 0; c < COLS; ++c) {
                if (c > own) break;
                if (c < own || across() < turn)
                    line(across())(c % RATIO * ACROSS, c / RATIO) = conjugate(held[top][c]);
                held[top][c] = T(0);
            }
        }
        team.sync();
    }

    __device__ static auto scale_of(T pivot) {
        if constexpr (FACTORS) return rsqrt(real_part(pivot));
        else return Divisor<T>(conjugate(pivot)).divide(T(1));
    }

    template <class Scale> __device__ __forceinline__ void subtract(int own, int turn, Scale scale) const {
        const int top = own / RATIO, holder = own % RATIO * ACROSS + turn;
        Vector<T> lines[1 + RATIO][PITCH / LENGTH];
#pragma unroll
        for (int v = 0; v * LENGTH < ROWS; ++v) {
            if (!INVERTS && v < top / LENGTH) continue;
            lines[RATIO][v] = line(down()).vector(0, v * LENGTH);
#pragma unroll
            for (int half = 0; half < RATIO; ++half) lines[half][v] = line(across()).vector(half * ACROSS, v * LENGTH);
        }
        team.sync();
        // The element of c that lies `order` rows below the diagonal. There, a given factor needs no scale.
        const auto element = [&](T value, int order, bool may_be_near) {
            const T scaled = FACTORS || order < 0 ? value * scale : value;
            if (!may_be_near) return scaled;
            return INVERTS ? either(order == 0, -T(scale), scaled) : either(order > 0, scaled, T(0));
        };
        T left[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int order = r == top ? down() - holder : r - top;
            if (INVERTS || r >= top) left[r] = element(lines[RATIO][r / LENGTH][r % LENGTH], order, r == top);
        }
#pragma unroll
        for (int c = 0; c < COLS; ++c) {
            if (FACTORS ? !INVERTS && c < own : c > own) continue;
            const int order = c == own ? across() - turn : c - own;
            T above = conjugate(element(lines[c % RATIO][c / RATIO / LENGTH][c / RATIO % LENGTH], order, c == own));
            if (!FACTORS) above = either(order > 0, T(0), above);
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
                if (r >= c / RATIO) held[r][c] = minus_product(held[r][c], left[r], above);
        }
    }

    // Leaves L with the squares of its diagonal, or the inverse's negative. For an inverse, returns the first step that
    // fails(pivot), counting from 1, or 0.
    template <class Test> __device__ __forceinline__ int eliminate(Test fails) const {
        each_element([&](T& element, int i, int j) { element = a(i, j); });
        team.sync();
        int failure = 0;
#pragma unroll
        for (int own = 0; own < COLS; ++own) {
            R own_scale = 0;
#pragma unroll 1
            for (int turn = 0; turn < min(n - own * ACROSS, ACROSS); ++turn) {
                publish(own, turn);
                const T pivot = line(turn)(own % RATIO * ACROSS, own / RATIO);
                const auto scale = scale_of(pivot);
                subtract(own, turn, scale);
                if (INVERTS && !failure && fails(pivot)) failure = own * ACROSS + turn + 1;
                if (turn == across()) own_scale = real_part(scale);
            }
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const bool is_diagonal = r == own / RATIO && down() == own % RATIO * ACROSS + across();
                if (!INVERTS && r >= own / RATIO) held[r][own] = held[r][own] * (is_diagonal ? 1 : own_scale);
            }
        }
        return failure;
    }
};
