// Cholesky of a tile in the registers of a few lanes, each of which has every LANES-th row. It gives the panels' bits.
#pragma once
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// What lies above the diagonal, and in rows past the last, is garbage that flows nowhere else.
template <class Shape, class T> __device__ __forceinline__ void factor_held(Team<Shape::LANES> team, Tile<T> a, int n) {
    constexpr int LANES = Shape::LANES, ROWS = Shape::ROWS, COLS = Shape::COLS, LENGTH = Vector<T>::LENGTH;
    Vector<T> held[ROWS][COLS / LENGTH] = {};
    Real<T> squares[ROWS];  // of the diagonal, whose roots are taken side by side
    const auto entry = [&](int r, int j) -> T& { return held[r][j / LENGTH][j % LENGTH]; };
    const auto row = [=](int r) { return r * LANES + team.lane(); };
    const auto each_vector = [&](auto visit) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if ((r + 1) * LANES > n && row(r) >= n) continue;
#pragma unroll
            for (int j = 0; j < COLS; j += LENGTH)
                if (j < (r + 1) * LANES) visit(held[r][j / LENGTH], a.vector(row(r), j));
        }
    };
    each_vector([](Vector<T>& own, Vector<T>& stored) { own = stored; });
#pragma unroll
    for (int k = 0; k < COLS; ++k) {
        if (k >= n || k / LANES >= ROWS) break;
        const Real<T> square = team.from_lane(real_part(entry(k / LANES, k)), k % LANES), scale = rsqrt(square);
        if (k % LANES == 0 || team.lane() == k % LANES) squares[k / LANES] = square;
#pragma unroll
        for (int r = k / LANES; r < ROWS; ++r) entry(r, k) = entry(r, k) * scale;
#pragma unroll
        for (int j = k + 1; j < COLS; ++j) {
            if (j >= n || j / LANES >= ROWS) break;
            const T above = conjugate(team.from_lane(entry(j / LANES, k), j % LANES));
#pragma unroll
            for (int r = j / LANES; r < ROWS; ++r) entry(r, j) = minus_product(entry(r, j), entry(r, k), above);
        }
    }
    each_vector([](Vector<T>& own, Vector<T>& stored) { store(shared_address(&stored), own); });
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
        if (row(r) < n) a(row(r), row(r)) = T(sqrt(squares[r]));
    team.sync();
}
