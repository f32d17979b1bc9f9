// One call as the kernels see it, and the results that they all write alike. The enums mirror _problem.py.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"

enum Slot { MATRIX, PIVOTS, SIDES, RESULT, SECOND, THIRD, INFO, SLOTS };
enum class Source { MATRIX, FACTORS, TRIANGLE };
enum class Product { FACTORS, SOLUTION, INVERSE, DET, SLOGDET, RCOND, UNPACKED };
constexpr int BAD_PIVOTS = -1;

// The diagonals `lowest <= column - row <= highest` of a matrix.
struct Band {
    Index lowest, highest;

    template <class I> __device__ bool holds(I row, I column) const {
        return I(lowest) <= column - row && column - row <= I(highest);
    }
};

// Where a call's arrays lie. `call.geometry` packs it.
template <int AXES>
struct Geometry {
    Loop<SLOTS, AXES> members;
    Loop<2, AXES> columns;  // of B, and of X or the inverse
    Loop<1, AXES> repeats;
    Index rows[SLOTS], cols[SLOTS];
};

// What a call computes. `call.options` packs it.
struct Options {
    Band read;
    alignas(8) int m, n;
    alignas(8) Source source;
    alignas(8) Product product;
    alignas(8) bool pivot, transpose, conjugate, p_indices;
    alignas(8) bool zero_fails;                                            // whether a zero on the diagonal sets `info`
    alignas(8) bool forward, forward_divides, backward, backward_divides;  // the sweeps of a solve

    __device__ bool valid_pivot(int step, int pivot_row) const { return step < pivot_row && pivot_row <= m; }
    __device__ bool settles_suspects() const { return source == Source::MATRIX && pivot && m == n; }
};

// Makes the first words of an argument constants. With none, one kernel serves every call of its dtype. With all,
// the compiler drops the other operations and folds the sizes into the addresses, which pays for a large batch.
template <Index... WORDS>
struct Known {
    template <class Record> __device__ static Record in(Record record) {
        const Index words[] = {WORDS...};
        memcpy(&record, words, sizeof(words));
        return record;
    }
};
template <>
struct Known<> {
    template <class Record> __device__ static const Record& in(const Record& record) { return record; }
};

// Of a call that raises. It starts as zeros.
struct Outcome {
    int any_failed;                      // the one word that the host reads
    unsigned shares_taken, shares_done;  // see refusal.cuh
};

// CuPy passes each array as a pointer of its own, and null for one that the call lacks.
#define CALL_ARRAYS \
    char *matrix, char *pivots, char *sides, char *result, char *second, char *third, char *infos, Outcome *outcome
#define MEMBER_OF(geometry, call, index) \
    Member<AXES> { geometry, call, {matrix, pivots, sides, result, second, third, infos}, outcome, index }

template <int AXES>
struct Member {
    const Geometry<AXES>& geometry;
    const Options& call;
    char* arrays[SLOTS];
    Outcome* outcome;
    Index index;

    __device__ char* start(Slot slot) const { return arrays[slot] + geometry.members.offset(slot, index); }

    // The threads that share a member divide its copies of `info` among them.
    __device__ void report(int info, Index thread, Index threads) const {
        if (!arrays[INFO]) return;
#pragma unroll 1
        for (Index copy = thread; copy < geometry.repeats.count; copy += threads) {
            at<int>(start(INFO), geometry.repeats.offset(0, copy)) = info;
            if (info && outcome) outcome->any_failed = 1;
        }
    }
};
