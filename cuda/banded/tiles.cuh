// Some rows of a warp's systems in shared memory: a plane for each diagonal, one for B and one for X. The block's other
// warps copy them, along whichever axis lies together in each array.
#pragma once
#include "banded/systems.cuh"
#include "common/async.cuh"
#include "common/team.cuh"

// A line that all the systems share is fetched once, into the spare column. That column also prevents bank conflicts.
constexpr int SPARE = WARP, PITCH = WARP + 1;

// Once FACTORED, the matrix is its n + LOWER steps of elimination, whose parts the call poses as diagonals from 0 up.
template <class T, int LOWER, int WIDTH, bool FACTORED, int ROWS, int COPIERS, class Call>
struct Tiles {
    static constexpr int B = FACTORED ? WIDTH + LOWER + 1 : WIDTH, X = B + 1, PLANES = B + 2;
    static constexpr int LOWEST = FACTORED ? 0 : -LOWER;
    static constexpr int PLANE = (ROWS + LOWER) * PITCH;  // the steps that solve for a tile's last rows lie past them
    const Call& call;
    char** starts;  // of each system's line, in each plane
    T* buffers;
    unsigned common = 0, along_rows = 0;  // sets of planes

    // The whole block calls it.
    __device__ Tiles(const Call& call, char* shared, const Arrays& arrays, Index member, Index column)
        : call(call), starts(reinterpret_cast<char**>(shared)), buffers(reinterpret_cast<T*>(starts + PLANES * WARP)) {
        const int lane = threadIdx.x % WARP;
#pragma unroll 1
        for (int plane = threadIdx.x / WARP; plane < PLANES; plane += 1 + COPIERS / WARP)
            starts[plane * WARP + lane] = plane < B ? call.diagonal(arrays, member, LOWEST + plane)
                                                    : call.column(arrays, member, column, plane == X);
        __syncthreads();
#pragma unroll
        for (int plane = 0; plane < PLANES; ++plane) {
            char* const* lines = starts + plane * WARP;
            common |= __all_sync(ALL_LANES, lines[lane] == lines[0]) << plane;
            along_rows |= (abs(step_of(plane)) < abs(lines[1] - lines[0]) || lines[1] == lines[0]) << plane;
        }
    }

    __device__ T* tile(int index) const { return buffers + index % 2 * PLANES * PLANE; }
    __device__ T* end() const { return buffers + 2 * PLANES * PLANE; }
    __device__ int source_column(int plane) const { return common >> plane & 1 ? SPARE : threadIdx.x; }
    __device__ Index step_of(int plane) const {
        return call.steps[plane < B ? array_of(LOWEST + plane) : RHS + plane - B];
    }

    __device__ void read(int index, int row, T (&entries)[B + 1]) const {
#pragma unroll
        for (int j = 0; j <= B; ++j) entries[j] = tile(index)[j * PLANE + row * PITCH + source_column(j)];
    }

    // Calls visit(place in the plane, address) for this copier's share of the rows `top` to `bottom` from `first`.
    template <class Visit>
    __device__ void each_element(int plane, Index first, int top, int bottom, int systems, Visit visit) const {
        const unsigned copier = threadIdx.x - WARP;
        const Index step = step_of(plane);
        char* const* lines = starts + plane * WARP;
        if (along_rows >> plane & 1) {
            const int row = copier % ROWS, system = copier / ROWS;
            const Index offset = (first + row) * step;
            if (row < top || row >= bottom) return;
#pragma unroll
            for (int further = 0; further < WARP; further += COPIERS / ROWS)
                if (systems == WARP || system + further < systems)
                    visit(row * PITCH + system + further, lines[system + further] + offset);
        } else if (copier % WARP < systems) {
            const int row = copier / WARP;
            char* address = lines[copier % WARP] + (first + row) * step;
            const bool is_whole = top == 0 && bottom == ROWS;
#pragma unroll
            for (int further = 0; further < ROWS; further += COPIERS / WARP, address += COPIERS / WARP * step)
                if (is_whole || (top <= row + further && row + further < bottom))
                    visit((row + further) * PITCH + copier % WARP, address);
        }
    }

    // What lies outside the matrix is zero.
    __device__ void fetch_tile(int index) const {
        const unsigned first = unsigned(index) * ROWS;
        const int copier = threadIdx.x - WARP, left = min(int(call.n - first), ROWS + WIDTH);
#pragma unroll
        for (int plane = 0; plane <= B; ++plane) {
            const int diagonal = plane < B && !FACTORED ? LOWEST + plane : 0;
            const int rows = plane < B ? left + FACTORED * LOWER - max(diagonal, 0) : call.columns.count ? left : 0;
            const int top = index ? 0 : max(-diagonal, 0), bottom = min(rows, ROWS);
            T* const target = tile(index) + plane * PLANE;
            if (!(common >> plane & 1))
                each_element(plane, first, top, bottom, WARP, [&](int at, char* from) { fetch(target + at, from); });
            else if (top <= copier && copier < bottom)
                fetch(target + copier * PITCH + SPARE, starts[plane * WARP] + (first + copier) * step_of(plane));
            if (top == 0 && bottom == ROWS) continue;
#pragma unroll 1
            for (int place = copier; place < top * PITCH; place += COPIERS) target[place] = T(0);
#pragma unroll 1
            for (int place = max(bottom, top) * PITCH + copier; place < ROWS * PITCH; place += COPIERS)
                target[place] = T(0);
        }
    }

    // A step solves for the row that lies LOWER above its own.
    __device__ void store_tile(int index, int systems) const {
        const unsigned first = unsigned(index) * ROWS;
        const int bottom = call.columns.count ? min(int(call.n - first), ROWS) : 0;
        const T* const source = tile(index) + X * PLANE + LOWER * PITCH;
        each_element(X, first, 0, bottom, systems, [&](int place, char* to) { at<T>(to) = source[place]; });
    }
};
