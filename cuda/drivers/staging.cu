// The working copies and pointer arrays of a staged call.
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "common/team.cuh"
#include "drivers/call.cuh"
#include "drivers/status.cuh"

// The arrays of a `Transfer`'s loops. NUMBER counts the workspace's matrices, not bytes.
enum { FROM, TO, NUMBER };
template <class T> constexpr int ROWS_PER_THREAD = sizeof(T) == 4 ? 16 : 8;

template <int AXES>
struct Transfer {
    Loop<3, AXES> members;
    Loop<2, AXES> columns;
    Index rows, row_strides[2];
    Index row_blocks, column_blocks;
    Band read;  // elements outside it, and all if there is no source, are the identity's; in place, only those above
    alignas(8) bool conjugate, real_diagonal;
    alignas(8) bool from_positions, to_positions;  // on which side row i lies at positions[i]
    alignas(8) bool finds_nonfinite;               // and puts the identity's element in its place
    alignas(8) bool is_result;                     // a member with NaN or a bad operand is filled with NaN
    alignas(8) bool fills_failed;                  // and so is one that failed
};

template <class T> __device__ bool is_finite(T x) { return !is_nan(x) && !is_infinite(x); }

// A thread's share of column j: rows `first`, `first + blockDim.x` and so on.
template <class T, int AXES>
__device__ void transfer_rows(
    const Transfer<AXES>& copy, char* from, char* to, const int* positions, Status& status, bool fill_nan,
    unsigned first, Index j
) {
    constexpr int TURNS = ROWS_PER_THREAD<T>, IN_FLIGHT = 4;
    const auto clipped = [&](Index row) { return unsigned(max(Index(0), min(row, copy.rows))); };
    const unsigned rows = copy.rows, diagonal = clipped(j), top = clipped(j - copy.read.highest);
    const unsigned height = from ? clipped(j - copy.read.lowest + 1) - top : 0, last = first + (TURNS - 1) * blockDim.x;

    // Nearly every share of a large matrix is copied as it is, or is all zeros.
    const bool inside = top <= first && last < top + height, outside = last < top || top + height <= first;
    const bool off_diagonal = diagonal < first || last < diagonal;
    const bool unchanged = !(copy.from_positions || copy.to_positions || fill_nan || (is_complex<T> && copy.conjugate));
    if (unchanged && last < rows && (inside ? off_diagonal || !copy.real_diagonal : outside && off_diagonal)) {
        T values[TURNS];
        bool finite = true;
        char* place = from + first * copy.row_strides[FROM];
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn, place += blockDim.x * copy.row_strides[FROM])
            values[turn] = inside ? at<T>(place) : T(0);
        place = to + first * copy.row_strides[TO];
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn, place += blockDim.x * copy.row_strides[TO]) {
            finite &= is_finite(values[turn]);
            if (to) at<T>(place) = values[turn];
        }
        if (finite || !copy.finds_nonfinite) return;
    }

    const bool from_positions = copy.from_positions && !(from && status.redone());  // a redo leaves its rows in order
#pragma unroll 1
    for (; first <= last && first < rows; first += IN_FLIGHT * blockDim.x) {
        // The loads come before the first store, or each would have to wait for the one before.
        T values[IN_FLIGHT];
#pragma unroll
        for (int turn = 0; turn < IN_FLIGHT; ++turn) {
            const unsigned i = first + turn * blockDim.x;
            if (i >= rows) break;
            const unsigned row = from_positions ? positions[i] : i;
            values[turn] = T(row == diagonal);
            if (row - top < height) values[turn] = at<T>(from, row * copy.row_strides[FROM]);
        }
#pragma unroll
        for (int turn = 0; turn < IN_FLIGHT; ++turn) {
            const unsigned i = first + turn * blockDim.x;
            if (i >= rows) break;
            T value = copy.conjugate ? conjugate(values[turn]) : values[turn];
            if (is_complex<T> && copy.real_diagonal && i == diagonal) value = T(real_part(value));
            if (copy.finds_nonfinite && !is_finite(value)) {
                (is_nan(value) ? status.has_nan : status.has_infinity) = true;
                value = T(i == diagonal);
            }
            if (fill_nan) value = not_a_number<T>();
            if (to) at<T>(to, (copy.to_positions ? positions[i] : i) * copy.row_strides[TO]) = value;
        }
    }
}

// A block is rows x columns x members, shaped so that a warp uses whole sectors of both arrays.
template <class T, int AXES>
__global__ void __launch_bounds__(MAX_THREADS, sizeof(T) > 8 ? 2 : is_complex<T> ? 3 : 4) transfer(
    GRID_CONSTANT Transfer<AXES> copy, char* source, char* target, const int* positions, Status* statuses
) {
    const unsigned row_blocks = copy.row_blocks, column_blocks = copy.column_blocks;
    const unsigned strip = blockIdx.x / row_blocks, layer = strip / column_blocks;
    const Index member = Index(layer) * blockDim.z + threadIdx.z;
    if (member >= copy.members.count) return;
    const Index number = copy.members.offset(NUMBER, member);
    Status& status = statuses[number];
    const bool fill_nan = (copy.is_result && (status.has_nan || status.info < 0)) || (copy.fills_failed && status.info);
    const bool stays = source == target && !fill_nan && !copy.conjugate;
    if (stays && copy.read.highest >= copy.columns.count) return;
    if (copy.is_result && statuses->call_refused) return;
    const auto column = [&](char* base, int array, Index j) {
        return base ? base + copy.members.offset(array, member) + copy.columns.offset(array, j) : nullptr;
    };
    const unsigned tall = blockDim.x * ROWS_PER_THREAD<T>, top = (blockIdx.x - strip * row_blocks) * tall + threadIdx.x;
    const Index left = Index(strip - layer * column_blocks) * blockDim.y + threadIdx.y;
#pragma unroll 1
    for (Index j = left; j < copy.columns.count; j += Index(column_blocks) * blockDim.y)
#pragma unroll 1
        for (unsigned first = top; first < copy.rows; first += row_blocks * tall) {
            char *const from = column(source, FROM, j), *const to = column(target, TO, j);
            if (stays) {
                const Index stop = min(j - copy.read.highest, Index(first) + tall);
                for (unsigned i = first; i < stop; i += blockDim.x) at<T>(to, i * copy.row_strides[TO]) = T(0);
                continue;
            }
            transfer_rows<T>(copy, from, to, positions + number * copy.rows, status, fill_nan, first, j);
        }
}

template <int AXES>
struct Preparation {
    Loop<3, AXES> members;
    Index zeros;
};

// Fills up to three arrays with pointers to the members of `a`, `b` and `c`.
template <int AXES>
__global__ void prepare_workspace(
    GRID_CONSTANT Preparation<AXES> wanted, int4* zeros, char* a, char* b, char* c,
    char** to_a, char** to_b, char** to_c
) {
    const Index index = thread_in_grid();
    if (index < wanted.zeros) zeros[index] = {};
    if (index >= wanted.members.count) return;
    if (to_a) to_a[index] = a + wanted.members.offset(0, index);
    if (to_b) to_b[index] = b + wanted.members.offset(1, index);
    if (to_c) to_c[index] = c + wanted.members.offset(2, index);
}
