// The update of a tile's rows and columns after a panel.
#pragma once
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"

// Subtracts L21 U12 from a tile whose first Shape::COLS steps are done, with each element's terms in order.
//
// A lane sums ROWS rows by COLS columns in registers, and four lanes take a band of twice as many rows and columns. Two
// and two of them read the same vector of either factor, which shared memory serves at twice the rate. The bands are
// counted from the last row and column, so that any excess lies in the factors, and can be read without a test.
template <class Shape, class T>
__device__ __forceinline__ void update_trailing(Team<Shape::LANES> team, Tile<T> a, int rows, int cols) {
    constexpr int LANES = Shape::LANES, DEPTH = Shape::COLS, LENGTH = Vector<T>::LENGTH;
    // More columns take fewer loads, but leave more lanes idle in a small matrix.
    constexpr int MOST_COLS = Shape::IS_FITTED && LANES > WARP && !is_complex<T> ? 8 : 4;
    constexpr int COLS = 2 * MOST_COLS <= DEPTH + LENGTH ? MOST_COLS : MOST_COLS / 2, VECTORS = COLS / LENGTH;
    constexpr int ROWS = DEPTH < 8 ? 2 : 4, BAND = 2 * ROWS;
    static_assert(2 * COLS <= DEPTH + LENGTH);
    const unsigned bands = unsigned(rows - DEPTH + BAND - 1) / BAND;
    const unsigned across = unsigned(cols - DEPTH + 2 * COLS - 1) / (2 * COLS), rank = team.rank();
    // The lane's first row in the first band, and its first vector. Its other vectors follow at a `gap`.
    const int top = rows - bands * BAND + rank % 2 * ROWS, gap = across * 2 * LENGTH;
    const int left = (cols + LENGTH - 1 & -LENGTH) - VECTORS * gap + rank / 2 % 2 * LENGTH;
    // Neighbouring fours take their rows in different orders, and so from different banks.
    const int order = (rank / 2 & 2 | rank / 8 & 1) % ROWS;
#pragma unroll 1
    for (unsigned four = rank / 4; four < bands * across; four += LANES / 4) {
        const int along = small_quotient(four, bands), j = left + along * 2 * LENGTH;
        const auto row = [=](int r) { return top + int(four - along * bands) * BAND + (r ^ order); };
        Tile<T> lines[ROWS], columns[VECTORS];
        Vector<T> sums[ROWS][VECTORS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) lines[r] = a.from(row(r), 0);
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            columns[v] = a.from(0, j + v * gap);
#pragma unroll
            for (int r = 0; r < ROWS; ++r) sums[r][v] = lines[r].vector(0, j + v * gap);
        }
#pragma unroll
        for (int k = 0; k < DEPTH; k += LENGTH) {
            Vector<T> lower[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) lower[r] = lines[r].vector(0, k);
#pragma unroll
            for (int t = 0; t < LENGTH; ++t)
#pragma unroll
                for (int v = 0; v < VECTORS; ++v) {
                    const Vector<T> upper = columns[v].vector(k + t, 0);
#pragma unroll
                    for (int r = 0; r < ROWS; ++r) subtract_multiple(sums[r][v], lower[r][t], upper);
                }
        }
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (row(r) < DEPTH) continue;
#pragma unroll
            for (int v = 0; v < VECTORS; ++v)
                if (j + v * gap >= DEPTH) store(shared_address(&lines[r](0, j + v * gap)), sums[r][v]);
        }
    }
    team.sync();
}
