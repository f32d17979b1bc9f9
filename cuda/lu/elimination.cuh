// Blocked LU by a team, on a tile. One warp factors each panel in registers, and all threads update what is left.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "common/tile.cuh"
#include "lu/slab.cuh"
#include "lu/trailing.cuh"

// Every panel starts at a multiple of its length.
using RowNumbers = Vector<int>;

template <class T, class Shape>
struct Elimination {
    static constexpr int LENGTH = Vector<T>::LENGTH, DEPTH = Shape::COLS, GROUP = RowNumbers::LENGTH;
    Team<Shape::LANES> team;
    Tile<T> a;
    int m, n;
    bool pivot;
    int* swaps;  // which count from 0
    // What a panel's steps do to the rows beside it, in bytes from its top. It takes 8 bytes for each step.
    struct Moves {
        RowNumbers origin;  // of the pivot row
        RowNumbers target;  // of the row that it displaces, unless that becomes a pivot row too
    }* moves;

    // Leaves U in the tile, and then calls conclude(the slab, whether this warp holds it).
    template <int ROWS, int COLS, class Conclude>
    __device__ __forceinline__ void factor_panel(int first, int cols, Conclude conclude) const {
        // The warps take turns, or one scheduler of a multiprocessor could get the panels of all its blocks.
        const int leader = DEPTH ? first / DEPTH % team.warps() : 0;
        const bool leads = !team.IS_BLOCK || __any_sync(ALL_LANES, team.warp() == leader);
        Vector<T> held[ROWS][COLS / LENGTH] = {};  // or what is not loaded would keep its registers from the start
        unsigned position[ROWS] = {};
        Slab<T, Shape, ROWS, COLS> slab{team, a.from(first, first), m - first, cols, held, position};
        if (leads) {
            slab.load();
            RowNumbers chosen = {};
#pragma unroll
            for (int k = 0; k < COLS; ++k) {
                if (k >= slab.steps()) break;
                chosen[k % GROUP] = first + slab.eliminate(k, pivot);
                if (team.lane() == 0 && (k % GROUP == GROUP - 1 || k == slab.steps() - 1))
                    reinterpret_cast<RowNumbers*>(swaps + first)[k / GROUP] = chosen;
            }
#pragma unroll
            for (unsigned& own : position) own &= ~RETIRED;
        }
        conclude(slab, leads);
    }

    template <class S> __device__ __forceinline__ void note_moves(const S& slab) const {
        const unsigned steps = slab.steps(), row_bytes = a.pitch * sizeof(T);
#pragma unroll
        for (int r = 0; r < Shape::ROWS; ++r) {
            const unsigned from = slab.row(r), to = slab.position[r];
            if (to < steps) moves[to / GROUP].origin[to % GROUP] = from * row_bytes;
            if (r * team.WIDTH < DEPTH && from < steps)
                moves[from / GROUP].target[from % GROUP] = (to < steps ? from : to) * row_bytes;
        }
    }

    // Swaps the rows to the right of a panel, and makes U of the pivot rows. Two columns to a thread halve L's loads.
    __device__ __forceinline__ void solve_pivot_rows(int first, int steps) const {
        constexpr int COLS = Shape::IS_FITTED && !is_complex<T> ? 2 : 1;
        struct alignas(COLS * sizeof(T)) Piece {
            T item[COLS];
        };
#pragma unroll 1
        for (int j = first + DEPTH + team.rank() * COLS; j < n; j += Shape::LANES * COLS) {
            const Tile<T> own = a.from(first, j);
            char* const top = reinterpret_cast<char*>(own.origin);
            const auto moved = [=](int bytes) -> Piece& { return at<Piece>(top, bytes); };
            const auto unmoved = [=](int k) -> Piece& { return reinterpret_cast<Piece&>(own(k, 0)); };
            Piece rows[DEPTH] = {}, displaced[DEPTH] = {};
            RowNumbers numbers;
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) {
                if (k >= steps) break;
                if (k % GROUP == 0) numbers = moves[k / GROUP].origin;
                rows[k] = moved(numbers[k % GROUP]);
            }
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) {
                if (k >= steps) break;
                if (k % GROUP == 0) numbers = moves[k / GROUP].target;
#pragma unroll
                for (int t = 0; t < GROUP; ++t)
                    if (k % GROUP == 0 && k + t < steps) displaced[k + t] = unmoved(k + t);
                moved(numbers[k % GROUP]) = displaced[k];
            }
#pragma unroll
            for (int i = 0; i < DEPTH; ++i) {
                if (i >= steps) break;
                Vector<T> lower;
#pragma unroll
                for (int k = 0; k < DEPTH; ++k) {
                    if (k >= i) break;
                    if (k % LENGTH == 0) lower = a.from(first, first).vector(i, k);
#pragma unroll
                    for (int c = 0; c < COLS; ++c)
                        rows[i].item[c] = minus_product(rows[i].item[c], lower[k % LENGTH], rows[k].item[c]);
                }
                unmoved(i) = rows[i];
            }
        }
        team.sync();
    }

    // Gives the columns before `last` the swaps of the later panels.
    __device__ __forceinline__ void swap_lower(int last) const {
        team.each(last / LENGTH, [&](int v) {
            const Tile<T> own = a.from(0, v * LENGTH);
#pragma unroll 1
            for (int k = DEPTH; k < min(m, n); ++k) {
                if (k < (v * LENGTH / DEPTH + 1) * DEPTH) continue;
                const int other = swaps[k];
                const Vector<T> displaced = own.vector(k, 0), chosen = own.vector(other, 0);
                store(shared_address(&own(other, 0)), displaced), store(shared_address(&own(k, 0)), chosen);
            }
        });
    }

    // Overwrites the tile with U. L is complete only if wants_lower(), which all threads ask once U is.
    // A fitted shape may have only a last panel, with a DEPTH of 0, or only the others.
    template <class Ask> __device__ __forceinline__ void run(Ask wants_lower) const {
        constexpr int LAST_COLS = Shape::LAST_COLS;
        const int last = LAST_COLS ? (n + LENGTH - 1 & -LENGTH) - LAST_COLS : max(min(m, n) - 1, 0) / DEPTH * DEPTH;
        if constexpr (DEPTH) {
#pragma unroll 1
            for (int first = 0; first < (LAST_COLS ? last : min(m, n)); first += DEPTH) {
                if (LAST_COLS) __builtin_assume(m - first >= DEPTH);
                const int cols = LAST_COLS ? DEPTH : min(n - first, DEPTH), next = first + DEPTH;
                factor_panel<Shape::ROWS, DEPTH>(first, cols, [&](const auto& slab, bool leads) {
                    if (leads) __syncwarp(), slab.store_multipliers(), note_moves(slab);
                });
                team.sync();
                solve_pivot_rows(first, min(m - first, DEPTH));
                if (!LAST_COLS && next >= min(m, n)) break;
                update_trailing<Shape>(team, a.from(first, first), m - first, n - first);
            }
        }
        bool with_lower;
        if constexpr (LAST_COLS) {
            factor_panel<Shape::LAST_ROWS, LAST_COLS>(last, n - last, [&](const auto& slab, bool leads) {
                team.sync();
                with_lower = wants_lower();
                if (with_lower && leads) slab.store_multipliers();
            });
        } else {
            with_lower = wants_lower();
        }
        if (!with_lower) return;
        if constexpr (DEPTH) swap_lower(last);
        team.sync();
    }
};
