// One call as every driver sees it. `call.py` packs it.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"

// Arrays are known by their places in the operation's signature.
constexpr int ARRAYS = 8, MATRIX = 0, ABSENT = -1;

// The diagonals `lowest <= column - row <= highest` of a matrix.
struct Band {
    Index lowest, highest;

    template <class I> __device__ bool holds(I row, I column) const {
        return I(lowest) <= column - row && column - row <= I(highest);
    }
};

// The order of rows that nothing permutes.
struct Unmoved {
    __device__ int operator[](int i) const { return i; }
};

template <int AXES>
struct Geometry {
    Loop<ARRAYS, AXES> members;
    Loop<2, AXES> columns;  // of B and of X
    Loop<1, AXES> repeats;
    Index rows[ARRAYS], cols[ARRAYS];
};

// A body derives from this, and adds its family's options.
struct Call {
    Band read;  // the part of the matrix that the results depend on
    alignas(8) int m, n;
    alignas(8) bool upper, unit, transpose, conjugate, pivot;
    alignas(8) int b, x, info;  // places. An X without a B is an inverse
};

// Makes the first words of an argument constants. With none, one kernel serves every call of its body and dtype.
// With all, the compiler drops what is not asked for and folds the sizes into the addresses.
template <Index... WORDS>
struct Known {
    static constexpr bool ANY = true;
    template <class Record> __device__ static Record in(Record record) {
        const Index words[] = {WORDS...};
        memcpy(&record, words, sizeof(words));
        return record;
    }
};
template <>
struct Known<> {
    static constexpr bool ANY = false;
    template <class Record> __device__ static const Record& in(const Record& record) { return record; }
};

// Of a call that raises. It starts as zeros.
struct Outcome {
    int any_failed;                      // the one word that the host reads
    unsigned shares_taken, shares_done;  // for a body that checks the whole batch before it writes
};

// CuPy passes each array as a pointer of its own.
#define CALL_ARRAYS char *a0, char *a1, char *a2, char *a3, char *a4, char *a5, char *a6, char *a7, Outcome *outcome
#define MEMBER_OF(geometry, call, index) \
    Member<AXES> { geometry, call, {a0, a1, a2, a3, a4, a5, a6, a7}, outcome, index }

template <int AXES>
struct Member {
    const Geometry<AXES>& geometry;
    const Call& call;
    char* arrays[ARRAYS];
    Outcome* outcome;
    Index index;

    // By selects, since an index that is not a constant would put the pointers in local memory. Even a loop would
    // hide the call's constants from the compiler until it is unrolled, and all dead code would be optimised first.
    template <int FIRST = 0> __device__ __forceinline__ char* base(int array) const {
        if constexpr (FIRST == ARRAYS - 1) return arrays[FIRST];
        else return either(array == FIRST, arrays[FIRST], base<FIRST + 1>(array));
    }

    __device__ char* start(int array) const { return base(array) + geometry.members.offset(array, index); }
    __device__ int& integer(int array, int i) const { return at<int>(start(array), i * geometry.rows[array]); }

    // The threads that share a member divide its copies of `info` among them.
    __device__ void report(int info, Index thread, Index threads) const {
        if (call.info == ABSENT) return;
#pragma unroll 1
        for (Index copy = thread; copy < geometry.repeats.count; copy += threads) {
            at<int>(start(call.info), geometry.repeats.offset(0, copy)) = info;
            if (info && outcome) outcome->any_failed = 1;
        }
    }
};
